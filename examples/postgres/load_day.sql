-- Stands in for the shop's loader: one :day of synthetic visits and orders.
-- 500 shoppers join each day, and the banner adds 15% to an order's value.
set timezone = 'UTC';
select setseed((date :'day' - date '2026-03-02') / 100.0) \g /dev/null

create temporary table visits as
select
    user_id,
    user_id % 2 = 1 as is_treated,
    date :'day' + random() * interval '24 hours' as visited_at,
    random() < 0.5 as has_order,
    exp(2.4 + 2 * random()) as basket
from generate_series(1, 4000 + 500 * (date :'day' - date '2026-03-02')) as shoppers(user_id)
where random() < 0.8;

insert into raw.exposures
select
    'free_shipping', user_id, case when is_treated then 'banner' else 'control' end,
    visited_at, visited_at
from visits;

insert into raw.events
select user_id, 'visit', null, visited_at, visited_at from visits
union all
select user_id, 'order', basket * case when is_treated then 1.15 else 1 end, visited_at, visited_at
from visits
where has_order;
