{{ config(enabled=unlinked.is_demo(), materialized="view") }}

with
    exposures as (
        {% for experiment_id, assigned_at in [
            ("checkout_redesign", "early_assigned_at"),
            ("product_videos", "early_assigned_at"),
            ("free_shipping", "late_assigned_at"),
            ("cart_reminder", "late_assigned_at"),
            ("footer_links", "late_assigned_at"),
            ("delivery_dates", "early_assigned_at"),
            ("search_aa", "timestamp '2026-02-23'"),
        ] %}
            select
                '{{ experiment_id }}' as experiment_id,
                unit_id,
                {{ experiment_id }} as variant,
                {{ assigned_at }} as assigned_at,
                platform,
                has_ad_blocker
            from {{ ref("unlinked", "demo_units") }} {{ "union all" if not loop.last }}
        {% endfor %}
    )

select * exclude (has_ad_blocker), assigned_at as loaded_at
from exposures
-- An ad blocker drops the banner's exposures but not its control's: a sample-ratio mismatch.
where assigned_at < '2026-03-23' and not (variant = 'banner' and has_ad_blocker)
