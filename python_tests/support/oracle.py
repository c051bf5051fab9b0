"""Metrics computed over linked rows with pandas, from the definitions in docs/metrics.md.

A dataset maps each of the five roles to a data frame whose times are naive UTC. Nothing here knows
about batches: `through` only selects the rows that had been loaded by the end of that date.
"""

import operator
import re
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

DAY = pd.Timedelta(days=1)
FAR_FUTURE = pd.Timestamp("2150-01-01")
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""


def get_local_dates(times, zone="UTC"):
    return times.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None).dt.normalize()


def get_midnight(date, zone="UTC"):
    return pd.Timestamp(date).tz_localize(zone).tz_convert("UTC").tz_localize(None)


def get_experiment(dataset, experiment):
    (row,) = dataset["experiments"].query("experiment_id == @experiment").to_dict("records")
    return _drop_blanks(row)


def get_metric(dataset, metric, experiment="exp"):
    rows = map(_drop_blanks, dataset["metrics"].query("metric == @metric").to_dict("records"))
    (row,) = (row for row in rows if row.get("experiment_id", experiment) == experiment)
    return row


def select_units(dataset, through, experiment="exp", zone="UTC"):
    """Each enrolled unit's first assignment, with `measured_from` and `phase`, by unit_id."""
    definition = get_experiment(dataset, experiment)
    last_date = definition.get("enrollment_ends_on", definition.get("ends_on", FAR_FUTURE))
    rows = dataset["assignments"].query("experiment_id == @experiment").dropna(subset="unit_id")
    rows = rows.assign(loaded_date=get_local_dates(rows.loaded_at, zone))
    rows = rows[rows.loaded_date <= pd.Timestamp(through)]
    rows = rows[rows.assigned_at < _get_end_of_day(last_date, zone)]
    units = rows.sort_values(["loaded_date", "assigned_at", "variant"]).drop_duplicates("unit_id")

    variants = dataset["variants"].query("experiment_id == @experiment")
    phase = pd.Series(0, units.index)
    for start in set(variants.get("phase_starts_at", pd.Series()).dropna().map(str)):
        phase += units.assigned_at >= (
            pd.Timestamp(start) if ":" in start else get_midnight(start, zone)
        )
    launch = get_midnight(definition["starts_on"], zone)
    units = units.assign(measured_from=units.assigned_at.clip(lower=launch), phase=phase)
    return units.set_index("unit_id")


def select_counted_units(dataset, metric, through, experiment="exp", zone="UTC"):
    """The enrolled units whose window has opened, or closed if it is whole. A ratio needs both."""
    parts = [get_metric(dataset, metric, experiment)]
    if "denominator" in parts[0]:
        parts.append(get_metric(dataset, parts[0]["denominator"], experiment))
    offset = max(parse_duration(part.get("window_start", "0d")) for part in parts)
    units = select_units(dataset, through, experiment, zone)
    ends_on = get_experiment(dataset, experiment).get("ends_on", FAR_FUTURE)
    now = min(_get_end_of_day(through, zone), _get_end_of_day(ends_on, zone))
    if offset > pd.Timedelta(0):
        units = units[units.measured_from + offset < now]
    if str(parts[0].get("include_open_windows")).lower() != "true":
        for part in filter(_has_whole_window, parts):
            units = units[units.measured_from + parse_duration(part["window_end"]) <= now]
    return units


def select_counted_events(dataset, metric, through, experiment="exp", zone="UTC", period="outcome"):
    """The events that a metric counts, with their `unit`, `variant` and `measured_value`.

    The periods "pre" and "any outcome" are for percentiles, which apply no window or funnel.
    """
    definition = get_experiment(dataset, experiment)
    spec = get_metric(dataset, metric, experiment)
    events = dataset["events"].reset_index(drop=True)
    events = events[events.loaded_at < _get_end_of_day(through, zone)]
    events = events.assign(unit=events[definition.get("unit_id_column", "unit_id")])
    units = select_units(dataset, through, experiment, zone)
    events = events.assign(unit=_follow_links(dataset, events.unit, units, through, zone))
    if "event_id" in events:
        events = events.sort_values(["loaded_at", "occurred_at"])
        is_repeat = events.duplicated(["unit", "event_name", "event_id"])
        events = events[events.event_id.isna() | ~is_repeat]

    events = events.join(units[["variant", "measured_from", "assigned_at"]], on="unit", how="inner")
    if period != "outcome":
        spec = {name: spec[name] for name in spec if not name.startswith(("window", "prior"))}
    elapsed = events.occurred_at - events.measured_from
    is_in_window = elapsed >= parse_duration(spec.get("window_start", "0d"))
    if "window_end" in spec:
        is_in_window &= elapsed < parse_duration(spec["window_end"])
    is_in_window &= events.occurred_at < _get_end_of_day(
        definition.get("ends_on", FAR_FUTURE), zone
    )
    if period == "pre":
        days = (events.assigned_at - events.occurred_at) / DAY
        is_in_window = (days > 0) & (days <= definition.get("pre_period_days", 14))
    events = events[is_in_window]

    names = _split_list(spec["event_names"]) if "event_names" in spec else [spec["event_name"]]
    counted = events[events.event_name.isin(names)]
    counted = counted[evaluate_filter(spec.get("event_filter", ""), counted)]
    if steps := _split_list(spec.get("prior_funnel_steps", "")):
        counted = counted.loc[_find_funnel_completions(counted, events, steps)]
    values = counted.get(spec.get("value_column", "value"), pd.Series(np.nan, counted.index))
    return counted.assign(measured_value=pd.to_numeric(values).astype(float))


def compute_unit_values(dataset, metric, through, experiment="exp", zone="UTC"):
    """The counted units, each with its `total` and its `denominator` (1 unless it is a ratio)."""
    spec = get_metric(dataset, metric, experiment)
    units = select_counted_units(dataset, metric, through, experiment, zone)

    def compute_totals(name, **overrides):
        events = select_counted_events(dataset, name, through, experiment, zone)
        limits = compute_caps(dataset, name, experiment, zone)
        totals = _aggregate(
            events, get_metric(dataset, name, experiment) | limits | overrides, zone
        )
        return totals.reindex(units.index, fill_value=0.0)

    denominators = 1.0
    if spec["aggregation"] == "event_mean":
        denominators = compute_totals(metric, aggregation="value_count")
    elif "denominator" in spec:
        denominators = compute_totals(spec["denominator"])
    return units.assign(total=compute_totals(metric), denominator=denominators)


def compute_caps(dataset, metric, experiment="exp", zone="UTC"):
    """The caps that are percentiles, from the first day on which ten units lie at or above them."""
    spec, caps = get_metric(dataset, metric, experiment), {}
    assignments = dataset["assignments"].query("experiment_id == @experiment")
    first_date = get_local_dates(assignments.loaded_at, zone).min()
    launch_date = max(first_date, pd.Timestamp(get_experiment(dataset, experiment)["starts_on"]))
    for name, periods in [("cap", ["pre", "any outcome"]), ("unit_total_cap", ["pre"])]:
        is_percentile = re.search("[p%]", str(spec.get(name, "")))
        for date, period in product([first_date, launch_date], periods) if is_percentile else []:
            events = select_counted_events(dataset, metric, date, experiment, zone, period)
            amounts = _aggregate_days(events, spec, zone)
            if name == "unit_total_cap":
                amounts = amounts.clip(upper=float((spec | caps).get("cap", "inf")))
                amounts = amounts.groupby("unit").sum()
            amounts = amounts[amounts != 0]
            limit = amounts.quantile(parse_quantile_level(spec[name]))
            if limit > 0 and amounts[amounts >= limit].index.unique("unit").size >= 10:
                caps[name] = float(f"{limit:.1e}")
                break
    return caps


def compute_estimates(
    dataset, metric, through, experiment="exp", zone="UTC", method="inverted_cdf"
):
    """Each variant's `units` and `estimate` over all phases. `method` is for np.quantile."""
    spec = get_metric(dataset, metric, experiment)
    if spec["aggregation"] == "event_quantile":
        units = select_counted_units(dataset, metric, through, experiment, zone)
        events = select_counted_events(dataset, metric, through, experiment, zone)
        events = events[events.unit.isin(units.index)].dropna(subset="measured_value")
        level = parse_quantile_level(spec["quantile_level"])
        estimates = events.groupby("variant").measured_value.agg(np.quantile, level, method=method)
    else:
        units = compute_unit_values(dataset, metric, through, experiment, zone)
        sums = units.groupby("variant")[["total", "denominator"]].sum()
        estimates = sums.total / sums.denominator.replace(0, np.nan)
    return pd.DataFrame({"units": units.groupby("variant").size(), "estimate": estimates})


def evaluate_filter(event_filter, events):
    """Whether each event passes all of the filter's conditions."""
    passes = pd.Series(True, events.index)
    for condition in _split_outside_quotes(event_filter, ";"):
        if null_test := re.fullmatch(r"(\w+) is (not )?null", condition):
            passes &= events[null_test[1]].notna() == bool(null_test[2])
            continue
        pattern = r"(\w+) *(!=|[<>]=?|=|starts with|contains) *(.+)"
        name, symbol, choices = re.fullmatch(pattern, condition).groups()
        column = events[name]
        values = [
            value[1:-1].replace(value[0] * 2, value[0]) if re.fullmatch(QUOTED, value) else value
            for value in _split_outside_quotes(choices, "|")
        ]
        if symbol in ("starts with", "contains"):
            pattern = "^" * (symbol == "starts with") + f"(?:{'|'.join(map(re.escape, values))})"
            passes &= column.str.contains(pattern, na=False)
        elif symbol in ORDERINGS:
            numbers = pd.to_numeric(column, errors="coerce").astype(float)
            passes &= ORDERINGS[symbol](numbers, float(values[0]))
        else:
            is_numeric = pd.api.types.is_numeric_dtype(column)
            is_listed = column.isin([float(value) for value in values] if is_numeric else values)
            passes &= is_listed == (symbol == "=")
    return passes


def parse_duration(text):
    number, unit = re.fullmatch(r"(-?[\d.]+)([smhdw])", text).groups()
    name = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[unit]
    return pd.Timedelta(**{name: float(number)})


def parse_quantile_level(level):
    text = str(level)
    return float(text.strip("p%")) / (1 if text == text.strip("p%") else 100)


def _has_whole_window(spec):
    is_limited = not {"prior_funnel_steps", "unit_total_cap", "unit_total_min"}.isdisjoint(spec)
    return "window_end" in spec and (spec["aggregation"] == "conversion" or is_limited)


def _follow_links(dataset, ids, units, through, zone):
    links = dataset.get("identities")
    if links is None:
        return ids
    links = links[links.loaded_at < _get_end_of_day(through, zone)]
    links = links.sort_values(["loaded_at", "unit_id"]).drop_duplicates("alias_id")
    targets = links[~links.alias_id.isin(units.index)].set_index("alias_id").unit_id
    return ids.mask(ids.isin(targets.index), ids.map(targets).astype(ids.dtype))


def _aggregate_days(events, spec, zone):
    by_day = events.groupby(["unit", get_local_dates(events.occurred_at, zone)]).measured_value
    match spec["aggregation"]:
        case "sum" | "event_mean":
            daily = by_day.sum()
        case "count":
            daily = by_day.size()
        case "value_count":
            daily = by_day.count()
        case "active_days" | "conversion":
            daily = by_day.size().clip(upper=1)
        case other:
            raise ValueError(f"aggregation {other} has no unit totals")
    return daily.astype(float)


def _aggregate(events, spec, zone):
    """The totals of the units that have a counted event."""
    daily = _aggregate_days(events, spec, zone)
    totals = daily.clip(upper=float(spec.get("cap", "inf"))).groupby("unit").sum()
    if spec["aggregation"] == "conversion":
        return totals.clip(upper=1)
    return totals.clip(
        float(spec.get("unit_total_min", "-inf")), float(spec.get("unit_total_cap", "inf"))
    )


def _find_funnel_completions(candidates, events, steps):
    """The index labels of the candidates for which distinct other events fill `steps` in order."""
    histories = defaultdict(list)
    for event in events[["unit", "event_name", "occurred_at"]].itertuples():
        histories[event.unit, event.event_name].append(event)

    def can_fill(remaining_steps, following_event, used_labels):
        return not remaining_steps or any(
            can_fill(remaining_steps[:-1], event, used_labels | {event.Index})
            for event in histories[following_event.unit, remaining_steps[-1]]
            if event.Index not in used_labels and event.occurred_at <= following_event.occurred_at
        )

    return [
        event.Index
        for event in candidates[["unit", "occurred_at"]].itertuples()
        if can_fill(steps, event, {event.Index})
    ]


def _get_end_of_day(date, zone):
    return get_midnight(pd.Timestamp(date) + DAY, zone)


def _drop_blanks(row):
    return {name: value for name, value in row.items() if pd.notna(value) and value != ""}


def _split_list(text):
    return [item.strip() for item in text.split("|") if item.strip()]


def _split_outside_quotes(text, separator):
    items = re.findall(f"(?:{QUOTED}|[^{separator}])+", text)
    return [item.strip() for item in items if item.strip()]
