import { language } from "../i18n";

const small = new Intl.NumberFormat(language, {
  style: "currency",
  currency: "USD",
  currencyDisplay: "narrowSymbol",
  maximumFractionDigits: 4,
});
const usual = new Intl.NumberFormat(language, { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" });
const compact = new Intl.NumberFormat(language, { notation: "compact", maximumFractionDigits: 1 });
const share = new Intl.NumberFormat(language, { style: "percent" });
const relative = new Intl.RelativeTimeFormat(language, { style: "narrow", numeric: "auto" });
const calendar = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** A price that is not known is never shown as nothing spent. */
export function dollars(amount: number | null | undefined): string {
  return amount == null ? "–" : (amount < 0.1 ? small : usual).format(amount);
}

export function count(amount: number): string {
  return compact.format(amount);
}

export function percent(part: number, whole: number): string {
  return whole > 0 ? share.format(part / whole) : "–";
}

export function ago(time: string, now: number): string {
  const seconds = (now - Date.parse(time)) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? ["second", Infinity];
  return relative.format(-Math.floor(seconds / size), unit);
}

export function moment(time: string): string {
  return calendar.format(Date.parse(time));
}

export function baseName(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}

/** Spells out the characters that would hide or reorder what a person reads. */
export function revealed(text: string): string {
  return text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (found) => `\\u{${found.codePointAt(0)?.toString(16) ?? ""}}`,
  );
}
