{# What has been loaded and built in a domain, read in one statement for all its tables. Empty with no warehouse. #}
{% macro domain_state(domain) %}
    {% set cache = lakemill.run_cache() %}
    {% if 'state ' ~ domain in cache %}{% do return(cache['state ' ~ domain]) %}{% endif %}
    {% set tables, columns, mine = {}, lakemill.quote_name('columns'), ' where domain = ' ~ lakemill.literal(domain) %}
    {% set query %}
        select
            table_name,
            'loads' as part,
            max(case when status = 'loaded' then load end) as last,
            max_by({{ columns }}, case when {{ columns }} is not null then load end) as body,
            max(case when status in ('loaded', 'unchanged', 'rewritten') then load end) as attempted,
            max(case when status = 'rewritten' then load end) as rewritten,
            max(case when message = 'accepted' then load end) as accepted
        from {{ lakemill.relation_in('ops', 'loads') ~ mine }} group by table_name
        union all
        select table_name, 'large', max(load), null, null, null, null
        from {{ lakemill.relation_in('ops', 'loads') ~ mine }} and rows_added + rows_retracted > {{ lakemill.few_rows() }} group by table_name
        union all
        select table_name, 'builds', max(build), max_by(state, build), null, null, null
        from {{ lakemill.relation_in('ops', 'builds') ~ mine }} group by table_name
        union all
        select table_name, 'added', min(load), source || ' ' || column_name, null, null, null
        from {{ lakemill.relation_in('ops', 'drift') ~ mine }} group by table_name, source, column_name
        having min_by(change, load) = 'added'
        {%- if lakemill.has_ops('rule_sets') %}
        union all
        select table_name, 'rules', null, max_by(version, recorded_at), null, null, null
        from {{ lakemill.relation_in('ops', 'rule_sets') ~ mine }} group by table_name
        {%- endif %}
        union all
        select '', 'format', max(version), null, null, null, null from {{ lakemill.relation_in('ops', 'format') }}
    {% endset %}
    {% for row in (run_query(query).rows if lakemill.has_ops() else []) %}
        {% set state, part, last = tables.setdefault(row[0], lakemill.blank_state()), row[1], (row[2] or 0) | int %}
        {% if part == 'loads' %}
            {% do state.update({
                'load': last, 'fields': fromjson(row[3] or '[]'), 'is_loaded': row[4] is not none, 'attempt': (row[4] or 0) | int,
                'rewritten': (row[5] or 0) | int, 'accepted': (row[6] or 0) | int,
            }) %}
        {% elif part == 'large' %}
            {% do state.update({'large': last}) %}
        {% elif part == 'builds' %}
            {% do state.update({'build': last, 'built': fromjson(row[3])}) %}
        {% elif part == 'added' %}
            {% do state.added.update({row[3]: last}) %}
        {% elif part == 'rules' %}
            {% do state.update({'version': row[3]}) %}
        {% elif last > 1 %}
            {% do lakemill.refuse(none, 'The warehouse has format ' ~ last ~ ', and these macros read up to 1. Upgrade lakemill, then run `lakemill sync`.') %}
        {% endif %}
    {% endfor %}
    {# Another thread may have got here first, and have recorded a build in its copy since. #}
    {% do return(cache.setdefault('state ' ~ domain, tables)) %}
{% endmacro %}


{% macro blank_state() %}
    {% do return({
        'is_loaded': false, 'load': 0, 'attempt': 0, 'rewritten': 0, 'accepted': 0, 'fields': [], 'added': {},
        'large': 0, 'build': 0, 'built': {}, 'version': '',
    }) %}
{% endmacro %}


{% macro table_state(domain, name) %}
    {% do return(lakemill.domain_state(domain).setdefault(name, lakemill.blank_state())) %}
{% endmacro %}


{% macro has_ops(name='builds', schema_name='ops') %}
    {% set cache = lakemill.run_cache() %}
    {% do cache.update({name: adapter.get_relation(this.database, schema_name, name) is not none}) if name not in cache %}
    {% do return(cache[name]) %}
{% endmacro %}


{% macro require_ops() %}
    {% do lakemill.refuse(none, 'This lakemill has not loaded anything here yet. Run `lakemill ingest` first.') if not lakemill.has_ops('rule_sets') %}
{% endmacro %}


{# A new salt rebuilds the tables that hash. #}
{% macro salt_id() %}
    {% set cache = lakemill.run_cache() %}
    {% if 'salt' not in cache and lakemill.has_ops('hash_key', 'ops_private') %}
        {% do cache.update({'salt': lakemill.fetch_row('select max(id) as id from ' ~ lakemill.relation_in('ops_private', 'hash_key')).id}) %}
    {% endif %}
    {% do lakemill.refuse(none, 'The rule hash needs a salt. Set the secret LAKEMILL__HASH_SALT, then run `lakemill ingest`.') if not cache.get('salt') %}
    {% do return(cache.salt) %}
{% endmacro %}


{# A dict that lasts for one dbt command. `graph` is the only object that all of a command's models share. #}
{% macro run_cache() %}
    {% do return(graph.setdefault('lakemill ' ~ invocation_id, {})) %}
{% endmacro %}
