{# A model's plan for this target, with its defaults filled in. `own` has the project's own rule macros. #}
{% macro open_plan(text, layer, domain, name, own) %}
    {# A unit test has no graph, and no relation of its own. #}
    {% set is_test = model.resource_type == 'unit_test' %}
    {% do lakemill.require_fresh_plans(domain) if not is_test %}
    {% set stored = fromjson(text) %}
    {% do lakemill.refuse(none, 'This model and macros/lakemill differ in version. Run `lakemill sync`.') if stored.format != 1 %}
    {% set plan = {
        'layer': layer, 'domain': domain, 'name': name, 'own': own, 'relation': '' if is_test else this.render() | string,
        'key': [], 'order': [], 'untracked': [], 'maybe_absent': [], 'notices': [], 'in_force': [],
        'cleansing': [], 'checks': [], 'masks': [], 'table_checks': [], 'filters': [], 'reads': {}, 'notes': {},
    } %}
    {% do plan.update(stored.get('on_target', {}).get(lakemill.target_name(), stored)) %}
    {% do lakemill.refuse(none, plan.problems | join('\n')) if plan.problems %}
    {% do plan.update({'timezone': plan.feeds[0].timezone}) %}
    {% for model_name, read in plan.reads.items() %}
        {# As text, a relation would carry the filters of --empty and --sample. #}
        {% do read.update({'relation': ref(model_name).render() | string}) %}
    {% endfor %}
    {% do return(plan) %}
{% endmacro %}


{% macro refuse(rule, message) %}
    {% do exceptions.raise_compiler_error((rule.place ~ ': ' if rule else '') ~ message) %}
{% endmacro %}


{# A SQL cell, which the plan has in each engine's spelling. #}
{% macro cell_sql(cell) %}
    {% do return(cell['duckdb' if target.type == 'duckdb' else 'databricks']) %}
{% endmacro %}
