/** A number as JSON, GraphQL, an expression or a form writes it. What follows it, such as Java's `L`, is ignored. */
const DECIMAL = /^[+-]?(\d*)\.?(\d*)(?:e([+-]?\d+))?/i;

/**
 * Whether a written number is past 2^53 and would be written back as another value, as 9007199254740993 and
 * 1e999 would, and 1e21 would not. Below 2^53 only a fraction can be rounded, which is normal for floating point.
 */
export function isRounded(written: string): boolean {
  const number = Math.abs(Number.parseFloat(written));
  if (!(number > Number.MAX_SAFE_INTEGER)) return false;
  return number === Infinity || normalized(written) !== normalized(String(number));
}

/** The same text for every way to write one magnitude. */
function normalized(written: string): string {
  const [, whole = "", fraction = "", exponent = "0"] = DECIMAL.exec(written) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return `${digits.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}

/** The error message for a number that would not keep its digits. `subject` names it, for example by its path. */
export function describeRounding(subject: string, written: string): string {
  const number = Number.parseFloat(written);
  const change = isRounded(written) ? "rounded to" : "rewritten as";
  const outcome = Number.isFinite(number) ? `would be ${change} ${number}` : "is too large for a number";
  return `${subject} ${outcome}. Write it as text, in quotes.`;
}
