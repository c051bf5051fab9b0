// Numbers and dates as text. A nonzero value never rounds to zero, so its sign is always kept.

export const MISSING = "–";
export const DAY_MILLISECONDS = 86_400_000;

const numberFormats = new Map();

function applyNumberFormat(value, options) {
  const key = JSON.stringify(options);
  if (!numberFormats.has(key)) numberFormats.set(key, new Intl.NumberFormat("en-US", options));
  return numberFormats.get(key).format(value).replace("-", "−");
}

export function formatNumber(value, { decimals = 0, isSigned = false } = {}) {
  if (value === null) return MISSING;
  const magnitude = Math.abs(value);
  const signDisplay = isSigned ? "exceptZero" : "negative";
  if (magnitude >= 1e12 || (magnitude > 0 && magnitude < 1e-7)) {
    return applyNumberFormat(value, {
      signDisplay,
      notation: "scientific",
      maximumSignificantDigits: 3,
    });
  }
  if (magnitude > 0 && magnitude < 0.5 * 10 ** -decimals) {
    return applyNumberFormat(value, { signDisplay, maximumSignificantDigits: 2 });
  }
  return applyNumberFormat(value, {
    signDisplay,
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/** The decimals that show `significantDigits` of `value`. */
export function countDecimals(value, significantDigits) {
  if (!value) return 0;
  return Math.min(8, Math.max(0, significantDigits - 1 - Math.floor(Math.log10(Math.abs(value)))));
}

/** Like `formatNumber`, but millions and above are abbreviated to fit a table cell. */
export function formatAmount(value, options = {}) {
  if (Math.abs(value) < 1e6 || Math.abs(value) >= 1e12) return formatNumber(value, options);
  const signDisplay = options.isSigned ? "exceptZero" : "negative";
  return applyNumberFormat(value, {
    signDisplay,
    notation: "compact",
    maximumSignificantDigits: 4,
  });
}

export function formatSignificant(value, options = {}) {
  return formatAmount(value, { decimals: countDecimals(value, 3), ...options });
}

export function formatPercent(fraction, { suffix = "%", ...options } = {}) {
  if (fraction === null) return MISSING;
  const decimals = Math.abs(fraction) < 1 ? 1 : 0;
  return formatNumber(100 * fraction, { decimals, ...options }) + suffix;
}

/** Adds decimals where `lift` would otherwise read the same as the guardrail's `margin`. */
export function formatLift(lift, margin = null) {
  const distance = margin === null || lift === null ? 1 : 100 * Math.abs(Math.abs(lift) - margin);
  const precision = distance > 0 && distance < 0.05 ? { decimals: countDecimals(distance, 1) } : {};
  return formatPercent(lift, { isSigned: true, ...precision });
}

/** A declared fraction such as a margin, without trailing zeros. */
export function formatSetting(fraction) {
  return applyNumberFormat(fraction, { style: "percent", maximumSignificantDigits: 4 });
}

export function formatProbability(probability) {
  if (probability === null) return MISSING;
  if (probability > 0.99) return "> 99%";
  return probability < 0.01 ? "< 1%" : formatPercent(probability, { decimals: 0 });
}

export function formatPValue(pValue) {
  return pValue !== null && pValue < 0.001 ? "< 0.001" : formatNumber(pValue, { decimals: 3 });
}

export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Milliseconds since the epoch of a date or a zoneless timestamp, read as UTC. */
export function parseTime(text) {
  return Date.parse(text.length > 10 ? `${text.slice(0, 19).replace(" ", "T")}Z` : text);
}

const createDateFormat = (options) =>
  new Intl.DateTimeFormat("en-US", { timeZone: "UTC", ...options });
const DATE_FORMAT = createDateFormat({ dateStyle: "medium" });
const DATE_TIME_FORMAT = createDateFormat({
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});
const MONTH_DAY_FORMAT = createDateFormat({ month: "short", day: "numeric" });

export function formatDate(text) {
  if (text === null) return MISSING;
  const time = parseTime(text);
  return (time % DAY_MILLISECONDS ? DATE_TIME_FORMAT : DATE_FORMAT).format(time);
}

/** "Mar 2, 2026 to Mar 15, 2026" for an experiment's dates. */
export function formatPeriod({ starts_on: start, ends_on: end }) {
  if (start === null) return null;
  return end === null ? `From ${formatDate(start)}` : `${formatDate(start)} to ${formatDate(end)}`;
}

/** A snake_case identifier as words. */
export function formatIdentifier(identifier) {
  return identifier.charAt(0).toUpperCase() + identifier.slice(1).replaceAll("_", " ");
}

/** A row's `status`, with the code that may start each message as words. */
export function formatStatus(status) {
  return status
    .replace(/(?<=^|; )[a-z]+(_[a-z]+)+(?=:| failed)/g, (code) => code.replaceAll("_", " "))
    .replace("before measured_from", "at the start");
}

export function formatMonthDay(text) {
  return MONTH_DAY_FORMAT.format(parseTime(text));
}
