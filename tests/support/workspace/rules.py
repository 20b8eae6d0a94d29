"""What a Databricks workspace refuses, from its documents and its SDK's."""

import json
import re


class Refusal(Exception):
    def __init__(self, status, code, message):
        super().__init__(message)
        self.status, self.code = status, code


def require(condition, message, status=400, code="INVALID_PARAMETER_VALUE"):
    if not condition:
        raise Refusal(status, code, message)


def found(thing, what):
    require(thing is not None, f"{what} does not exist", 404, "RESOURCE_DOES_NOT_EXIST")
    return thing


def unchanged_by(sdk_class, body):
    """An unknown field or a bad value does not survive the SDK's own classes."""
    require(sdk_class.from_dict(body).as_dict() == body, f"not a valid {sdk_class.__name__}")


def check_space(serialized, table_exists):
    space = json.loads(serialized)
    require(space.get("version") == 2, "version must be 2")
    sources, instructions = space.get("data_sources", {}), space.get("instructions", {})
    require(len(sources.get("tables", ())) <= 30, "at most 30 tables")
    for listed in sources.values():
        _sorted_by(listed, "identifier")
        for table in listed:
            require(
                table["identifier"].count(".") == 2 and table_exists(table["identifier"]), "no such table"
            )
            _sorted_by(table.get("column_configs", []), "column_name")
    benchmarks = space.get("benchmarks", {}).get("questions", [])
    questions = [space.get("config", {}).get("sample_questions", []), benchmarks]
    kinds = [each for each in instructions.values() if isinstance(each, list)]
    kinds += instructions.get("sql_snippets", {}).values()
    for group in (questions, kinds):
        ids = [item["id"] for listed in group for item in listed]
        require(all(re.fullmatch("[0-9a-f]{32}", id_) for id_ in ids), "an id is 32 hex digits")
        require(len(set(ids)) == len(ids), "ids must be unique")
        for listed in group:
            _sorted_by(listed, "id")
            for texts in (
                item[key] for item in listed for key in ("question", "content", "sql") if key in item
            ):
                require(isinstance(texts, list) and all(len(text) <= 25_000 for text in texts), "bad text")
    require(len(instructions.get("text_instructions", ())) <= 1, "one text instruction")
    require(sum(map(len, kinds)) <= 100, "at most 100 instructions")
    for benchmark in benchmarks:
        require([answer["format"] for answer in benchmark["answer"]] == ["SQL"], "one SQL answer")
    for join in instructions.get("join_specs", ()):
        require(len(join["sql"]) == 2 and re.fullmatch(r"--rt=\w+--", join["sql"][1]), "a join has two parts")


def _sorted_by(items, key):
    require([item[key] for item in items] == sorted(item[key] for item in items), f"must be sorted by {key}")


def check_dashboard(dashboard):
    names = [dataset["name"] for dataset in dashboard.get("datasets", ())]
    for widget in (item["widget"] for page in dashboard.get("pages", ()) for item in page.get("layout", ())):
        queries = [each["query"] for each in widget.get("queries", ())]
        require(all(query["datasetName"] in names for query in queries), "no such dataset")
        fields = {field["name"] for query in queries for field in query["fields"]}
        encoded = re.findall(r'"fieldName": "([^"]*)"', json.dumps(widget.get("spec", {})))
        require(fields.issuperset(encoded), "encodings must name the query's fields")


def check_quartz(expression):
    fields = expression.split()
    require(
        len(fields) == 6 and [fields[3], fields[5]].count("?") == 1, f"bad Quartz expression {expression}"
    )


def check_job(job, workspace):
    tasks = job["tasks"]
    keys = [task["task_key"] for task in tasks]
    require(
        len(set(keys)) == len(keys) and all(re.fullmatch(r"[\w-]{1,100}", key) for key in keys),
        "bad task keys",
    )
    require("${" not in json.dumps(job), "an unresolved reference")
    if "schedule" in job:
        check_quartz(job["schedule"]["quartz_cron_expression"])
    if "continuous" in job:
        require(
            "schedule" not in job and not any("depends_on" in task for task in tasks),
            "not for continuous jobs",
        )
    compute = [each["environment_key"] for each in job.get("environments", ())]
    compute += [each["job_cluster_key"] for each in job.get("job_clusters", ())]
    for task in tasks:
        # The API accepts both, but the task could run for ever, or be retried by serverless compute.
        assert task.get("timeout_seconds"), f"{task['task_key']} has no timeout"
        assert "environment_key" not in task or task.get("disable_auto_optimization"), "it would be retried"
        require(all(each["task_key"] in keys for each in task.get("depends_on", ())), "no such task")
        if "run_job_task" in task:
            require(
                "continuous" not in found(workspace.jobs.get(task["run_job_task"]["job_id"]), "job"),
                "continuous",
            )
        elif "pipeline_task" in task:
            found(workspace.pipelines.get(task["pipeline_task"]["pipeline_id"]), "pipeline")
        else:
            require((task.get("environment_key") or task.get("job_cluster_key")) in compute, "no compute")
            require(len(json.dumps(task["python_wheel_task"]["parameters"])) <= 10_000, "parameters too long")
    for path in re.findall(r'/Workspace/[^"]+', json.dumps(job)):
        found(workspace.files.get(path), path)


def check_pipeline(spec, workspace, own_id):
    others = [each["spec"] for id_, each in workspace.pipelines.items() if id_ != own_id]
    require(all(other["name"] != spec["name"] for other in others), "name in use", 409, "RESOURCE_CONFLICT")
    if gateway := spec.get("gateway_definition"):
        require(gateway["connection_name"] in workspace.connections, "no such connection")
        schemas = workspace.catalogs[gateway["gateway_storage_catalog"]].schemas()
        require(gateway["gateway_storage_schema"] in schemas, "no such schema")
        return
    definition = spec["ingestion_definition"]
    gateway_id = definition.get("ingestion_gateway_id")
    require(bool(gateway_id) != ("connection_name" in definition), "a gateway or a connection")
    if gateway_id:
        require(
            "gateway_definition" in found(workspace.pipelines.get(gateway_id), "gateway")["spec"],
            "no gateway",
        )
        users = [other for other in others if gateway_id in other.get("ingestion_definition", {}).values()]
        require(not users, "a gateway serves one pipeline")
    else:
        require(definition["connection_name"] in workspace.connections, "no such connection")
    tables = [each["table"] for each in definition["objects"]]
    require(0 < len(tables) <= 250, "1 to 250 tables")
    require(len({table["source_table"] for table in tables}) == len(tables), "same-named tables")
    schemas = workspace.catalogs[spec["catalog"]].schemas()
    for table in tables:
        configuration = table["table_configuration"]
        query = configuration.get("query_based_connector_config", {})
        require(table["destination_schema"] in schemas, "no such schema")
        require(configuration["primary_keys"] and configuration["scd_type"], "keys and a type")
        require(len(query.get("cursor_columns", ())) <= (not gateway_id), "one cursor, with no gateway")
        # The source is taken to have Change Tracking, which Lakeflow prefers for a table with a key.
        require(not (gateway_id and configuration["scd_type"] == "SCD_TYPE_2"), "scd2 needs CDC")
        syncs = "hard_deletion_sync_min_interval_in_seconds" in query
        require(not (syncs and configuration["scd_type"] == "SCD_TYPE_2"), "no hard deletes with scd2")
