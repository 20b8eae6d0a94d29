// A Service Bus broker for the real SDK: locked receipt, lock expiry and renewal, settlement, dead-lettering.
// It prints its port, then answers each JSON command on stdin with one JSON line.
const crypto = require("crypto");
const readline = require("readline");
const rhea = require("rhea");

const MAX_DELIVERIES = 10;
const container = rhea.create_container();
const entities = new Map();
const sockets = new Set();
const consumers = new Set();
let sequence = 0;
let dropAfter = null;

const nameOf = (address) => address.replace(/^\w+:\/\/[^/]+\//, "").toLowerCase();
const isLocked = (message) => message.lockedUntil > Date.now();
const isControl = (address) => /\$(cbs|management)$/.test(address);

// The SDK reads a delivery's tag as a GUID, whose first three groups are little-endian.
function guidOf(tag) {
  return Buffer.from([3, 2, 1, 0, 5, 4, 7, 6].map((at) => tag[at]).concat([...tag.subarray(8)])).toString("hex");
}

function toAmqp(message, annotations) {
  return {
    delivery_count: message.deliveries,
    message_id: message.id,
    application_properties: message.properties,
    message_annotations: {
      "x-opt-sequence-number": rhea.types.wrap_long(message.sequence),
      "x-opt-enqueued-time": new Date(message.enqueued),
      ...annotations,
    },
    body: "value" in message ? message.value : rhea.message.data_section(Buffer.from(message.body, "base64")),
  };
}

// The service may give fewer messages than were asked for.
function peek(entity, from) {
  const found = [...entity.messages].filter((message) => message.sequence >= from).slice(0, 2);
  const messages = found.map((message) => ({ message: rhea.message.encode(toAmqp(message, {})) }));
  return found.length ? [200, { messages }] : [204, null];
}

function deliver() {
  for (const link of consumers) {
    if (!link.is_open() || !link.connection.is_open()) consumers.delete(link);
    else serve(link, link.entity);
  }
}

function serve(link, entity) {
  // rhea lowers a link's credit only as it writes, which is later.
  let credit = link.credit;
  for (const message of [...entity.messages]) {
    if (credit <= 0 || !link.sendable()) break;
    if (isLocked(message)) continue;
    if (message.deliveries >= MAX_DELIVERIES) {
      entity.messages.delete(message);
      entity.dead += 1;
      continue;
    }
    if (dropAfter !== null && dropAfter-- === 0) {
      dropAfter = null;
      return setTimeout(() => sockets.forEach((socket) => socket.destroy(new Error("dropped"))), 20);
    }
    const tag = crypto.randomBytes(16);
    Object.assign(message, { token: guidOf(tag), lockedUntil: Date.now() + entity.lock });
    const delivery = link.send(toAmqp(message, { "x-opt-locked-until": new Date(message.lockedUntil) }), tag);
    message.deliveries += 1;
    delivery.token = message.token;
    credit -= 1;
  }
}

function held(entity, token) {
  return [...entity.messages].find((message) => message.token === token && isLocked(message));
}

function settle(entity, token, outcome) {
  const message = held(entity, token);
  if (!message) return false;
  message.lockedUntil = 0;
  if (outcome === "released") message.deliveries -= 1;
  if (outcome === "accepted") entity.messages.delete(message);
  return true;
}

function manage(entity, request) {
  if (request.application_properties.operation === "com.microsoft:peek-message") {
    return peek(entity, request.body["from-sequence-number"]);
  }
  const tokens = request.body["lock-tokens"].map((token) => Buffer.from(token).toString("hex"));
  if (!tokens.every((token) => held(entity, token))) return [410, null];
  if (request.application_properties.operation === "com.microsoft:renew-lock") {
    const until = Date.now() + entity.lock;
    tokens.forEach((token) => (held(entity, token).lockedUntil = until));
    entity.renewals += tokens.length;
    return [200, { expirations: tokens.map(() => new Date(until)) }];
  }
  const outcome = request.body["disposition-status"] === "completed" ? "accepted" : "modified";
  tokens.forEach((token) => settle(entity, token, outcome));
  return [200, null];
}

container.sasl_server_mechanisms.enable_anonymous();
container.on("receiver_open", ({ receiver }) => {
  receiver.set_source(receiver.source);
  receiver.set_target(receiver.target);
});
container.on("sender_open", ({ sender }) => {
  sender.set_source(sender.source);
  sender.set_target(sender.target);
  const address = sender.source.address;
  if (isControl(address)) return;
  sender.entity = entities.get(nameOf(address));
  if (!sender.entity) {
    return sender.close({ condition: "amqp:not-found", description: "The messaging entity could not be found." });
  }
  consumers.add(sender);
});
// A flow that crosses a delivery leaves a negative credit, which rhea would try to drain for ever.
container.on("sender_flow", ({ sender }) => (sender.credit = Math.max(sender.credit, 0)));
container.on("sender_draining", ({ sender }) => sender.set_drained(true));
container.on("message", ({ connection, receiver, message }) => {
  const address = receiver.target.address;
  const isToken = address.endsWith("$cbs");
  const [status, body] = isToken ? [202, null] : manage(entities.get(nameOf(address).split("/$")[0]), message);
  const properties = isToken
    ? { "status-code": rhea.types.wrap_int(status), "status-description": "Accepted" }
    : { statusCode: rhea.types.wrap_int(status), statusDescription: "Done" };
  if (status === 410) properties.errorCondition = "com.microsoft:message-lock-lost";
  connection
    .find_sender((sender) => sender.source.address === address)
    .send({ correlation_id: rhea.types.wrap_uuid(message.message_id), application_properties: properties, body });
});
for (const outcome of ["accepted", "released", "modified"]) {
  container.on(outcome, ({ sender, delivery }) => {
    if (!sender.entity) return;
    const lost = rhea.message.rejected({ error: { condition: "com.microsoft:message-lock-lost" } });
    const state = settle(sender.entity, delivery.token, outcome) ? rhea.message.accepted() : lost;
    delivery.update(true, state.described());
  });
}
for (const event of ["disconnected", "error", "protocol_error"]) container.on(event, () => {});

// The SDK's decoder wants the optional fields of these frames to be present.
const link = { properties: {}, max_message_size: 1048576, autosettle: false, treat_modified_as_released: false };
const server = container.listen({
  host: "127.0.0.1",
  port: 0,
  properties: { product: "fake" },
  max_frame_size: 65536,
  channel_max: 4999,
  idle_time_out: 120000,
  tcp_no_delay: true,
  sender_options: link,
  receiver_options: link,
});
server.on("connection", (socket) => {
  socket.setNoDelay(true);
  sockets.add(socket.on("close", () => sockets.delete(socket)));
});
server.on("listening", () => console.log(server.address().port));
setInterval(deliver, 10);

const commands = {
  create: ({ entity, lock }) => void entities.set(entity, { messages: new Set(), lock, dead: 0, renewals: 0 }),
  send: ({ entity, message }) =>
    void entities.get(entity).messages.add({ ...message, sequence: ++sequence, enqueued: Date.now(), deliveries: 0 }),
  drop: ({ after }) => void (dropAfter = after),
  lock: ({ entity, place }) => void ([...entities.get(entity).messages][place].lockedUntil = Infinity),
  unlock: ({ entity }) => entities.get(entity).messages.forEach((message) => (message.lockedUntil = 0)),
  deliveries: ({ entity }) => [...entities.get(entity).messages].map((message) => message.deliveries),
  state: ({ entity }) => {
    const { messages, dead, renewals } = entities.get(entity);
    return { waiting: messages.size, locked: [...messages].filter(isLocked).length, dead, renewals };
  },
};
readline
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const command = JSON.parse(line);
    console.log(JSON.stringify(commands[command.do](command) ?? null));
  })
  .on("close", () => process.exit());
