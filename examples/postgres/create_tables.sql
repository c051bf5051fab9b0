create schema raw;

create table raw.events (
    user_id bigint,
    name text,
    amount numeric(10, 2),
    occurred_at timestamptz,
    loaded_at timestamptz
);
create index on raw.events (loaded_at);

create table raw.exposures (
    experiment_id text,
    user_id bigint,
    variant text,
    assigned_at timestamptz,
    loaded_at timestamptz
);
