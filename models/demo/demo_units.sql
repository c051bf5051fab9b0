{{ config(enabled=unlinked.is_demo(), materialized="view") }}
{% set uniform, lognormal = unlinked.generate_demo_uniform, unlinked.generate_demo_lognormal %}

with
    hashes as (
        select n, md5_number('traits' || n) as traits, md5_number('arms' || n) as arms
        from range(16000) as units(n)
    )

select
    'shopper-' || n as unit_id,
    least(0.3 * {{ lognormal("traits", 0, 0.7) }}, 0.95) as visit_rate,
    40 * {{ lognormal("traits", 2, 0.5) }} as median_order_value,
    if({{ uniform("traits", 4) }} < 0.6, 'phone', 'desktop') as platform,

    -- The first experiments enroll over two weeks, fastest at launch. The later ones still enroll.
    timestamp '2026-03-02' + to_seconds(
        1 + cast(86400 * 14 * pow({{ uniform("traits", 5) }}, 2) as int)
    ) as early_assigned_at,
    timestamp '2026-03-09'
    + to_seconds(cast(86400 * 21 * {{ uniform("traits", 6) }} as int)) as late_assigned_at,

    if({{ uniform("arms", 0) }} < 0.5, 'one_page', 'control') as checkout_redesign,
    if({{ uniform("arms", 1) }} < 0.5, 'autoplay', 'control') as product_videos,
    if(
        {{ uniform("arms", 2) }} < if(late_assigned_at < '2026-03-13', 0.2, 0.5),
        'over_25',
        'control'
    ) as free_shipping,
    if({{ uniform("arms", 3) }} < 0.5, 'banner', 'control') as cart_reminder,
    if({{ uniform("arms", 4) }} < 0.5, 'same_again', 'control') as search_aa,
    if({{ uniform("arms", 6) }} < 0.5, 'offers', 'control') as footer_links,
    if({{ uniform("traits", 7) }} < 0.47, 'with_date', 'control') as delivery_dates,
    {{ uniform("arms", 5) }} < 0.15 as has_ad_blocker
from hashes
