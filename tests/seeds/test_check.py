"""`lakemill check`: each mistake is named once, at its line, and what is right passes."""

import pytest

FROM = "m,from,o,orders"
MISTAKES = [
    ("connections", "x,sqll,y,", 'no kind named "sqll". Did you mean "sql"?'),
    ("connections", "ERP,sql,y,", "is also on line 2"),
    ("connections", "x,sql,y,timezone=Europe/Berlim", 'Did you mean "Europe/Berlin"?'),
    ("connections", "x,sql,y,timezon=UTC", 'Did you mean "timezone"?'),
    ("connections", "x,sql,y,timezone", "is not name=value"),
    ("tables", "t,epr,T", 'no connection named "epr". Did you mean "erp"?'),
    ("tables", "t,erp,", "object is blank"),
    ("tables", "Order Lines,erp,T", 'such as "order_lines"'),
    ("tables", "../x,erp,T", "cannot name a table"),
    ("tables", "a__b,erp,T", "cannot name a table"),
    ("tables", "t,drop,T,incremntal", 'Did you mean "incremental"?'),
    ("tables", "t,erp,T,incremental", "needs a cursor"),
    ("tables", 't,erp,T,,"a,b"', "separate keys with |"),
    ("tables", "orders,drop,o.csv,,Customer", 'keys takes the source\'s names, and "Customer" is a'),
    ("tables", "orders,drop,o.csv,,customer", 'Write "CustNo".'),
    ("tables", "orders,erp,O,incremental,OrderId,customer,,,,source=b", "cursor takes the source's names"),
    ("tables", "t,erp,T,,,,scd2", "scd2 needs keys"),
    ("tables", "t,erp,T,,id,,scd3", "Use scd1 or scd2"),
    ("tables", "t,erp,T,full,,,,day > ${today - 30d}", "would delete rows as they age"),
    ("tables", "t,erp,T,,,,,day > getdate() - 30", "would delete rows as they age"),
    ("tables", "t,erp,T,,,,,,flase", "Write true, false, or a list of targets"),
    ("tables", "t,erp,T,,,,,,,sheet=A", 'no option named "sheet"'),
    ("tables", "t,erp,T,,,,,,,retention=2 years", "is not a duration"),
    ("tables", "t,erp,T,,,,,,,schedule=61 * * * *", "is not a cron expression"),
    ("tables", "t,erp,T,,id,,,,,deleted_when=gone < now()", "reads the clock"),
    ("tables", "t,erp,T,,id,,,,,untracked=a", "untracked is about history"),
    ("tables", "t,erp,T,,,,,,,columns=listed", "lists none"),
    ("tables", "orders,erp,Other,,OrderId", "give each its own option source="),
    ("tables", "t,erp,T,,,,,,,,surplus", "the row has 11 cells and the header 10"),
    ("tables", 't,erp,"T', "a double quote is never closed"),
    ("columns", "order,x", 'no table named "order" in this domain. Did you mean "orders"?'),
    ("columns", "orders,x,,intger", 'Did you mean "integer"?'),
    ("columns", "orders,x,,decimal", "as in decimal(10,2)"),
    ("columns", 'orders,x,,"decimal(40,2)"', "up to 38"),
    ("columns", "orders,AMOUNT", 'also has "amount" on line 4'),
    ("columns", "orders,x,,date,DD/MM/YYYY", 'has "DD"'),
    ("columns", "orders,x,,date,d/M/yyyy|dd/mm/yyyy", "mm the minute"),
    ("columns", "orders,x,,timestamp,d/M/yyyy hh:mm", "12-hour clock"),
    ("columns", "orders,x,,double,1.234", "may group thousands"),
    ("columns", "orders,x,,text,yyyy", "takes none"),
    ("rules", "orders,customer,json_path,items[*]", "not a path into JSON"),
    ("rules", "orders,,row_count,1..,,drop", "only warn or fail"),
    ("columns", "orders,_source", "lakemill adds itself"),
    ("columns", "orders,x,,,,,crm", 'has no source "crm"'),
    ("rules", "orders,amount,not_nul", 'no rule named "not_nul". Did you mean "not_null"?'),
    ("rules", "orders,customer,accepted values", 'Did you mean "in_list"?'),
    ("tables", "t,drop,T,,,,,,,delimiter=tab", 'Did you mean "separator"?'),
    ("rules", 'orders,customer,not_in_list,"test, dummy"', "Separate items with |"),
    ("rules", "orders,amount|amout,not_null", 'no column named "amout"'),
    ("rules", "orders,amount|amout,unique", 'no column named "amout"'),
    ("rules", "orders,customer|order_id,mask", "is a key of orders"),
    ("rules", "orders,customer,cdoe", 'Did you mean "code"?'),
    ("rules", "ordrs,amount,not_null", 'Did you mean "orders"?'),
    ("rules", "orders,amout,not_null", 'orders has no column named "amout". Did you mean "amount"?'),
    ("rules", "orders,CustNo,trim", 'It is published as "customer"'),
    ("rules", "orders,,trim", "trim needs a column"),
    ("rules", "orders,customer,trim,x", "trim takes no argument"),
    ("rules", "orders,amount,min", "min needs an argument"),
    ("rules", 'orders,amount,min,"2,5"', "Write a number such as 1234.5"),
    ("rules", "orders,day,min,01/02/2026", "a date such as 2026-01-31"),
    ("rules", "orders,customer,min,a", "suits a number or time column"),
    ("rules", "orders,amount,between,9..1", "lower end first"),
    ("rules", "orders,amount,between,0-100", "is not a range"),
    ("rules", "orders,amount,max,1.23457E+15", "a long number that Excel rounded"),
    ("rules", "orders,customer,in_list,05-Jan", "Excel took for a date"),
    ("rules", "orders,,check,#NAME?", "Excel took for a formula"),
    ("rules", "orders,amount,not_null,,,warning", 'Did you mean "warn"?'),
    ("rules", "orders,amount,not_null,,,,120%", "a share such as 2.5%"),
    ("rules", "orders,amount,null_rate,0.05", "is not a share"),
    ("rules", "orders,customer,matches,a(?=b)", "lookahead"),
    ("rules", "orders,customer,matches,(a)\\1", "backreferences"),
    ("rules", "orders,customer,matches,\\p{L}{999}", "repeats too much for DuckDB"),
    ("rules", "orders,customer,matches,\\u00e9\\pL{300} \\pL{300}\\Z", "repeats too much for DuckDB"),
    ("rules", "orders,customer,matches,\\p{Elvish}", "or a script such as"),
    ("rules", "orders,customer,matches,a++", "possessive"),
    ("rules", "orders,customer,matches,[a-z&&[^x]]", "&& inside"),
    ("rules", "orders,customer,matches,(a", "not a valid pattern"),
    ("rules", "orders,customer,regex_replace,(a),\\2", "names group 2"),
    ("rules", "orders,,check,customer <> ‘x’", "curly quotes"),
    ("rules", "orders,,check,=amount>0", "as a formula does"),
    ("rules", "orders,,check,amount–1 ≥ 0", "Write -."),
    ("rules", "orders,,check,amount^2 > 0", "Write power(a, b)"),
    ("rules", "orders,,check,customer <> NULL", 'Write "is not null"'),
    ("rules", "orders,,check,customer & 'x' = 'ax'", "Write a || b"),
    ("rules", "orders,,check,[@amount] > 0", "square brackets"),
    ("rules", "orders,,check,ISBLANK(customer)", "Use a is null"),
    ("rules", 'orders,,check,"AND(amount > 0, amount < 9)"', "Use a and b"),
    ("rules", "orders,customer,not_in_list,test;dummy", "Separate items with |"),
    ("rules", "orders,customer,not_in_list,'test'|'dummy'", "would be part of the text"),
    ("rules", "orders,amount,not_null,,,,0.1", "a share such as 2.5%"),
    ("rules", "orders,customer,trim|upper", "give each its own row"),
    ("rules", ",customer,trim", "Repeat its name on each of its rows"),
    ("columns", ",x", "Repeat its name on each of its rows"),
    ("marts", f"{FROM}\n,measure,n,count(*)", "Repeat its name on each of its rows"),
    ("marts", f"{FROM}\nm,group by,day,o.day", 'Did you mean "column"?'),
    ("marts", f"{FROM}\nm,measure,n,AVERAGE(o.amount)", "Use avg(a)"),
    ("rules", "orders,amount,min\u200b", 'no rule named "min\\u200b"'),
    ("rules", "orders,,check,amount >", "not valid SQL"),
    ("rules", "orders,,check,true; drop table x", "holds a semicolon"),
    ("rules", "orders,,check,amount > 0 -- why", "holds a comment"),
    ("rules", "orders,,check,amount in (select 1)", "may not hold a query"),
    ("rules", "orders,,check,day < current_date", "reads the clock"),
    ("rules", "orders,,check,random() < 1", "is random"),
    ("rules", "orders,customer,expression,getenv('HOME')", "outside the table"),
    ("rules", "orders,,check,sum(amount) > 0", "cannot aggregate"),
    ("rules", "orders,,check,amont > 0", 'Did you mean "amount"?'),
    ("rules", "orders,amount,not_null,,,,,kind = 1", 'no column named "kind"'),
    ("rules", "orders,customer,references,custmers.id", 'Did you mean "customers"?'),
    ("rules", "orders,customer,references,sale.customers.id", 'no domain named "sale"'),
    ("rules", "customers,last,references,orders.id", 'orders has no column named "id"'),
    ("rules", "orders,order_id,mask", "is a key of orders"),
    ("rules", "customers,tag:pi,mask", 'Did you mean "pii"?'),
    ("blueprints", "trim,upper", "already the name of a rule"),
    ("blueprints", "code,code", "contains itself"),
    ("marts", "m,column,a,1", "has no row of kind from"),
    ("marts", "orders,from,,customers", "already a table"),
    ("marts", "m,from,,ordres", 'Did you mean "orders"?'),
    ("marts", "m,from,,m", "wait for each other"),
    ("marts", "m,from,,orders,,,,,materialized=cube", "is not understood"),
    ("marts", f"{FROM}\nm,join,c,customers", "a join needs on"),
    ("marts", f"{FROM}\nm,join,p,orders,p.day = o.day,o.day", "as_of needs history"),
    ("marts", f"{FROM}\nm,column,a,x.amount", 'no from or join named "x"'),
    ("marts", f"{FROM}\nm,column,a,o.amout", 'Did you mean "amount"?'),
    ("marts", f"{FROM}\nm,column,a,sum(o.amount)", "Make this row a measure"),
    ("marts", f"{FROM}\nm,column,,o.amount + 1", "needs a name"),
]
RIGHT = [
    "orders,,check,customer <> 'a^b – c' and (amount > 0 or (order_id % 2) = 0)",
    'orders,customer,map,"Korea, Republic of",KR',
    "orders,customer,in_list,'s-Hertogenbosch|Ede",
    "orders,customer,matches,\\p{Greek}\\pL{255}",
    "ORDERS,Amount,MIN,0,,Warn,2.5%",
    "orders,unit_price,between,-1.5..1e3",
    "orders,Unit Price (€),not null",
    "orders,day,between,2026-01-01..",
    "*,email,email",
    "*,tag:secret,mask",
    "orders,*,trim,,,,,,dev|prod",
    "gone,anything,whatever,,,,,,no",
    'orders,customer,replace,""" """',
    'orders,customer,in_list,"""05-Jan"""',
    'orders,customer,matches,"(?i)[[:alpha:]\\]]{2,3}?\\p{L}(?:x|\\d+)$"',
    "orders,net,expression,amount * 2",
    "orders,net,min,0",
    "orders,order_id|day,unique",
    'orders,customer,not_in_list,"""Acme, Inc."""',
    "orders,,check,\"customer <> 'now(); --' or day < _loaded_at - interval 1 day\"",
    'orders,,check,"""Unit Price (€)"" is not null"',
    "orders,,check,\"datediff('day', day, _loaded_at) between 0 and 9 and not customer like 'x%'\"",
    "orders,order_id,references,orders.order_id",
    "orders,city,lookup,customers.city,id=customer",
    "customers,email,hash",
]


@pytest.mark.parametrize(("seed", "row", "message"), MISTAKES)
def test_a_mistake_is_named_at_its_line(shop, seed, row, message):
    place = shop.add(seed, row)
    (line,) = shop.cli("check", expect=2).output.splitlines()
    assert line.startswith(place)
    assert message in line


def test_what_is_right_passes(shop):
    shop.add("rules", *RIGHT)
    shop.add("tables", "orders,drop,o.csv,,cust_no")
    shop.add("marts", FROM, "m,join,c,sales.customers,c.id = o.customer,o.day", "m,column,,c.city")
    shop.add("marts", "m,measure,n,count(*) filter (where o.amount > 0)", "m,filter,,o.amount is not null")
    assert shop.cli("check").output.startswith("No mistakes in 1 domain, 2 tables, 1 mart")


def test_items_on_lines_of_their_own_are_not_taken_for_one(shop):
    shop.add("rules", 'orders,customer,null_if,"n/a\n-"')
    assert "Separate items with |" in shop.cli("check", expect=2).output


@pytest.mark.parametrize(
    "setting", ["schema='finance'", "tags=['a'],\n alias = 'b'", "materialized='ephemeral'"]
)
def test_a_rule_needs_its_hand_written_model_in_gold(shop, setting):
    shop.write("models/sales/sales__best.sql", f"{{{{ config({setting}) }}}} select 1 as one")
    shop.cli("check")
    place = shop.add("rules", "best,,row_count,1..")
    assert shop.cli("check", expect=2).output.startswith(f"{place}rules look for sales_gold.best")


def test_all_mistakes_come_at_once_in_order(shop):
    places = [
        shop.add("connections", "x,nope,y,"),
        shop.add("columns", "orders,x,,blob"),
        shop.add("rules", "orders,amount,nope"),
        shop.add("rules", 'orders,,check,"amount > 0\nand true"', "orders,nope,trim"),
    ]
    lines = shop.cli("check", expect=2).output.splitlines()
    assert [line[: len(place)] for line, place in zip(lines, places, strict=True)] == places


@pytest.mark.parametrize(
    "row",
    [
        "x,sql,postgresql://me:hunter2@db/erp,",
        'x,sql,"Server=db;Uid=me;Pwd=hunter2",',
        "x,files,https://store/box?sv=1&sig=hunter2,",
        "x,sql,db,password=hunter2",
        "x,nope,db,schema=a; client_secret = hunter2",
    ],
)
def test_a_password_is_refused_and_not_repeated(shop, row):
    shop.add("connections", row)
    output = shop.cli("check", expect=2).output
    assert "holds a password" in output
    assert "hunter2" not in output


def test_a_masking_table_must_choose_its_columns(shop):
    place = shop.add("tables", "staff,erp,Staff")
    shop.add("rules", "staff,salary,mask")
    assert f"{place}staff hides a column" in shop.cli("check", expect=2).output


def test_a_referenced_column_cannot_be_masked(shop):
    shop.add("rules", "orders,customer,references,customers.email")
    place = shop.add("rules", "customers,tag:pii,mask")
    assert f'{place}"email" is referenced' in shop.cli("check", expect=2).output


def test_maps_that_are_meant_as_a_swap_are_refused(shop):
    shop.seed(
        "sales", rules="table,column,rule,argument,value\norders,customer,map,M,F\norders,customer,map,F,M\n"
    )
    assert "sales_rules.csv:3: this undoes line 2" in shop.cli("check", expect=2).output


def test_a_cycle_is_spelled_out(shop):
    shop.add("rules", "orders,customer,references,customers.id", "customers,last,references,orders.order_id")
    assert "sales.orders -> sales.customers" in shop.cli("check", expect=2).output


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("seeds/sales/sales_rules - Copy.csv", "table,rule\n", "never read"),
        ("seeds/sales/sales_rules.csv", "table,rule,arguement\n", 'Did you mean "argument"?'),
        ("seeds/sales/sales_rules.csv", "table,column\n", "the header lacks rule"),
        ("seeds/sales/sales_rules.csv", "table,rule,Rule\n", "twice"),
        ("seeds/sales/sales_tables.csv", b"PK\x03\x04", "is a workbook"),
        ("seeds/Human Resources/x.txt", "", 'such as "human_resources"'),
        ("models/sales/report.sql", "select 1", "is named sales__<name>"),
        ("models/sales/sales__orders.sql", "select 1", "Rename or delete it"),
        ("expectations/sales/order.yml", "expectations: []", 'Did you mean "orders"?'),
    ],
)
def test_a_wrong_file_is_one_mistake(shop, file, content, message):
    shop.write(file, content)
    (line,) = shop.cli("check", expect=2).output.splitlines()
    assert message in line


def test_one_domain_is_read_with_what_it_needs_and_nothing_else(shop):
    shop.seed("broken", tables="table,connection,object\nt,nope,T\n")
    shop.seed("board", marts="mart,kind,expression\nall_orders,from,sales.orders\n")
    shop.cli("check", "--select", "Board")
    shop.cli("check", expect=2)
    shop.add("rules", "orders,amount,nope")
    shop.cli("check", "--select", "board", expect=2)


@pytest.mark.parametrize(("selector", "meant"), [("sale", "sales"), ("sales.order", "orders")])
def test_a_wrong_selector_gets_the_nearest_name(shop, selector, meant):
    assert f'Did you mean "{meant}"?' in shop.cli("check", "--select", selector, expect=2).output
