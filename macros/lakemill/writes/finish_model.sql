{# The end of both materializations: run `publish(plan)` if the plan has a reason to, between the model's hooks. #}
{% macro finish_model(plan, publish, kind='table') %}
    {% set result = namespace(message='unchanged') %}
    {% if plan.reason %}
        {% do lakemill.run_model_hooks(pre_hooks) if pre_hooks %}
        {% set result.message = publish(plan) %}
        {% do lakemill.run_model_hooks(post_hooks) if post_hooks %}
    {% elif lakemill.changed_notes(plan) %}
        {% do plan.update({'reason': 'descriptions changed'}) %}
        {% set statements = lakemill.comment_statements(plan.relation, kind, lakemill.changed_notes(plan)) %}
        {% do lakemill.commit_build(plan, statements, 'built', dict(plan.state.built, notes=plan.notes)) %}
        {% set result.message = plan.reason %}
    {% endif %}
    {% do apply_grants(this.incorporate(type=kind), config.get('grants')) if config.get('grants') %}
    {# dbt 2 shows no model's message. #}
    {% do log(plan.domain ~ '.' ~ plan.name ~ ': ' ~ result.message, info=true) if plan.reason and not dbt_version.startswith('1.') %}
    {% call noop_statement('main', result.message) %}{{ plan.query or '' }}{% endcall %}
    {% do return({'relations': [this.incorporate(type=kind)] if plan.reason else []}) %}
{% endmacro %}


{% macro run_model_hooks(hooks) %}
    {% for hook in hooks %}
        {% set statement = render(hook.sql) | trim %}
        {% do run_query(statement) if statement %}
    {% endfor %}
{% endmacro %}


{# A table cannot replace a view, nor a view a table. #}
{% macro make_room(plan, kind) %}
    {% do return(['drop ' ~ plan.existing ~ ' ' ~ plan.relation] if plan.existing in ['table', 'view'] and plan.existing != kind else []) %}
{% endmacro %}
