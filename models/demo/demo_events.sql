{{ config(enabled=unlinked.is_demo(), materialized="view") }}
{% set uniform, lognormal = unlinked.generate_demo_uniform, unlinked.generate_demo_lognormal %}

with
    unit_days as (
        select units.*, day, md5_number(unit_id || ':' || day) as bits
        from {{ ref("unlinked", "demo_units") }} as units
        cross join range(28) as days(day)
    ),

    visits as (
        select
            *,
            md5_number(unit_id || '/' || day) as extra_bits,
            timestamp '2026-02-23'
            + to_seconds(cast(86400 * (day + {{ uniform("bits", 1) }}) as int)) as visited_at,
            visited_at >= early_assigned_at and checkout_redesign = 'one_page' as has_one_page,
            visited_at >= early_assigned_at and product_videos = 'autoplay' as has_autoplay,
            visited_at >= late_assigned_at and free_shipping = 'over_25' as has_free_shipping
        from unit_days
        where {{ uniform("bits", 0) }} < visit_rate
    ),

    -- These are all the true effects. one_page: 40% more checkouts end in an order, on phones only.
    -- autoplay: 20% more carts, and 15% more latency. over_25: 10% more carts, and 30% of shoppers
    -- pad their basket in place of 20%.
    outcomes as (
        select
            *,
            {{ uniform("bits", 2) }}
            < 0.45 * if(has_autoplay, 1.2, 1) * if(has_free_shipping, 1.1, 1) as has_cart,
            has_cart and {{ uniform("bits", 3) }} < 0.65 as has_checkout,
            has_checkout
            and {{ uniform("bits", 4) }}
            < 0.55 * if(has_one_page and platform = 'phone', 1.4, 1) as has_order,
            has_order and {{ uniform("bits", 5) }} < 0.06 as has_refund,
            round(median_order_value * {{ lognormal("bits", 6, 0.4) }}, 2) as order_value,
            round(
                380 * {{ lognormal("extra_bits", 0, 0.5) }} * if(has_autoplay, 1.15, 1)
            ) as latency,
            visited_at
            between late_assigned_at and cast(late_assigned_at as date) + 1 as has_answer,
            case
                when {{ uniform("extra_bits", 3) }} < 0.7
                then {{ uniform("extra_bits", 4) }} < if(has_free_shipping, 0.3, 0.2)
                else {{ uniform("extra_bits", 3) }} < 0.9
            end as answer
        from visits
    ),

    events as (
        select
            unit_id,
            event_name,
            case
                event_name
                when 'page_view'
                then latency
                when 'order'
                then order_value
                when 'refund'
                then - order_value
                when 'answer'
                then cast(answer as int)
            end as value,
            visited_at + to_minutes(delay_minutes) as occurred_at
        from outcomes
        cross join
            (
                values
                    ('page_view', 0),
                    ('add_to_cart', 1),
                    ('checkout', 2),
                    ('order', 3),
                    ('answer', 4),
                    ('refund', 1440)
            ) as steps(event_name, delay_minutes)
        where
            case
                event_name
                when 'page_view'
                then true
                when 'add_to_cart'
                then has_cart
                when 'checkout'
                then has_checkout
                when 'order'
                then has_order
                when 'refund'
                then has_refund
                when 'answer'
                then has_answer
            end
    )

select *, occurred_at + interval 1 minute as loaded_at
from events
where loaded_at < '2026-03-23'
