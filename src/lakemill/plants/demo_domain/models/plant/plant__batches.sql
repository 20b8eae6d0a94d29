-- One row for each finished batch: how the line ran, and how much of the seed was lost.
with readings as (
    select
        site,
        tag,
        source_time,
        value as amount,
        value_text
    from {{ ref('plant__readings') }}
    where kind = 'reading' and quality = 'good'
),

numbered as (
    select
        *,
        count(case when tag = 'line.batch' then 1 end) over (partition by site order by source_time) as run
    from readings
),

batches as (
    select
        site,
        max(case when tag = 'line.batch' then value_text end) as batch,
        min(source_time) as started_at,
        max(source_time) as ended_at,
        avg(case when tag = 'intake.moisture' then amount end) as moisture,
        avg(case when tag = 'dryer.temperature' then amount end) as temperature,
        avg(case when tag = 'cleaner.speed' then amount end) as speed,
        max(case when tag = 'intake.weight' then amount end) as intake_kg,
        max(case when tag = 'packer.weight' then amount end) as packed_kg
    from numbered
    where run > 0
    group by site, run
    -- More than one weight means that an unfilled gap hid the start of another batch.
    having
        count(case when tag = 'intake.weight' then 1 end) = 1
        and count(case when tag = 'packer.weight' then 1 end) = 1
)

select
    *,
    100 * (1 - packed_kg / intake_kg) as loss_percent
from batches
