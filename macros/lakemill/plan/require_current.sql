{# Stops unless the domain's plans were compiled from the seeds as they are. dbt has each seed's checksum. #}
{% macro require_fresh_plans(domain) %}
    {% set seeds = 'seed.' ~ project_name ~ '.' %}
    {% set holder = graph.nodes.get(seeds ~ domain ~ '_tables') %}
    {% set stamp = (holder.config.meta or {}) if holder else {} %}
    {% for name, checksums in stamp.get('compiled_from', {domain ~ '_tables': []}).items() %}
        {% set node = graph.nodes.get(seeds ~ name) %}
        {% set checksum = node.checksum if node else {'checksum': 'absent'} %}
        {% if checksum.name == 'path' %}
            {# dbt did not read so large a file. The plugin has, if it left this mark. #}
            {% do lakemill.refuse(none, name ~ '.csv is over 1 MiB, so dbt cannot tell whether it has changed. Build with '
                ~ '`lakemill run`, or install lakemill beside dbt 1.')
                if not env_var('LAKEMILL_PLANS_CURRENT', '')
                and 'group.' ~ project_name ~ '.lakemill_' ~ invocation_id | replace('-', '') not in graph.groups %}
        {% elif checksum.checksum not in checksums %}
            {% do lakemill.refuse(none, name ~ '.csv has changed since the plans of ' ~ domain ~ ' were compiled. Run `lakemill sync`.') %}
        {% endif %}
    {% endfor %}
    {% do lakemill.refuse(none, stamp.problems) if stamp.problems %}
{% endmacro %}


{# Stops unless bronze has the columns that the plan was compiled against. #}
{% macro require_current_columns(plan, state) %}
    {% set lines = [] %}
    {% for entry in state.fields %}
        {% do lines.append([entry.source, entry.field, entry.column or '', entry.type] | join('|') ~ '\n') %}
    {% endfor %}
    {% if local_md5(lines | join) != plan.bronze %}
        {% do lakemill.refuse(none, 'The columns of ' ~ plan.domain ~ '.' ~ plan.name ~ ' in bronze are not those of its plan. '
            ~ 'Run `lakemill sync' ~ ('' if lakemill.target_name() == 'local' else ' --target ' ~ lakemill.target_name()) ~ '`.') %}
    {% endif %}
{% endmacro %}


{# The last build of each model that the plan reads. Stops unless it has the columns that the plan counts on. #}
{% macro builds_read(plan) %}
    {% set builds = {} %}
    {% for model_name, read in plan.reads.items() %}
        {% set domain, name = model_name.split('__') %}
        {% set state = lakemill.table_state(domain, name) %}
        {% set types = {} %}
        {% for pair in state.built.get('types', []) %}{% do types.update({pair[0]: pair[1]}) %}{% endfor %}
        {% set differing = [] %}
        {% for column, type in read.columns.items() if column[0] != '_' and types.get(column) != type %}
            {% do differing.append(column) %}
        {% endfor %}
        {% for column in types if read.is_whole and column[0] != '_' and column not in read.columns %}
            {% do differing.append(column) %}
        {% endfor %}
        {% if read.is_generated and (differing or not types or read.has_history != ('_is_current' in types and '_row' in types)) %}
            {% do lakemill.refuse(none, domain ~ '.' ~ name ~ (' was built from other seeds than this plan' if types else ' has never been built')
                ~ '. Run `lakemill sync`, then `lakemill run --select ' ~ domain ~ '`.') %}
        {% elif graph.nodes['model.' ~ project_name ~ '.' ~ model_name].config.materialized == 'ephemeral' %}
            {% do lakemill.refuse(none, domain ~ '.' ~ name ~ ' is an ephemeral model. Make it a view or a table.') %}
        {% endif %}
        {% do builds.update({model_name: state.build if read.is_generated else none}) %}
    {% endfor %}
    {% do return(builds) %}
{% endmacro %}
