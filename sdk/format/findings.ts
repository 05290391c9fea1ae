import { z } from "zod";
import { NO_FUNCTION } from "./node-types/values.js";
import { didYouMean, offer, oneOf, quote } from "./problem.js";

type Issue = z.core.$ZodIssue;

const KINDS: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
  map: "an object",
};

export interface Finding {
  /** The path to the invalid part of the value. */
  readonly keys: readonly PropertyKey[];
  readonly message: string;
}

/** Checks a value against one of the format's schemas, and yields the problems with Millrace's own messages. */
export function* findingsOf(schema: z.ZodType, value: unknown): Generator<Finding> {
  // Zod's final issues do not refer to their schema, so the allowed names are recorded during parsing.
  const allowed = new Map<readonly string[], string[]>();
  // A schema's last transform only reshapes what is valid.
  const { error } = (schema instanceof z.ZodPipe ? (schema.in as z.ZodType) : schema).safeParse(value, {
    reportInput: true,
    error(issue) {
      if (issue.code === "unrecognized_keys") {
        allowed.set(issue.keys, Object.keys((issue.inst as z.ZodObject).shape));
      }
      return describe(issue);
    },
  });
  function* expand(issues: readonly Issue[], parent: readonly PropertyKey[]): Generator<Finding> {
    for (const issue of issues) {
      const keys = [...parent, ...issue.path];
      const meant = issue.code === "invalid_union" ? intendedForm(issue.errors) : undefined;
      if (meant) yield* expand(meant, keys);
      else if (issue.code !== "unrecognized_keys") yield { keys, message: issue.message };
      else {
        const names = allowed.get(issue.keys) ?? [];
        for (const key of issue.keys) {
          yield { keys: [...keys, key], message: `unknown option ${quote(key)}${offer(key, names)}` };
        }
      }
    }
  }
  yield* expand(error?.issues ?? [], []);
}

function isOtherKind(issue: Issue): boolean {
  if (issue.path.length > 0) return false;
  return issue.code === "invalid_type" || (issue.code === "invalid_value" && typeof issue.input !== "string");
}

/** For an option with several forms, returns the issues of the form that was most likely meant. */
function intendedForm(forms: readonly Issue[][]): Issue[] | undefined {
  const lacksFunctionName = (issue: Issue): boolean => issue.path[0] === "$fn" && issue.input === undefined;
  return forms.find((issues) => !issues.some((issue) => isOtherKind(issue) || lacksFunctionName(issue)));
}

function describe(issue: z.core.$ZodRawIssue): string | undefined {
  const { input } = issue;
  if (input === undefined) return "is required";
  switch (issue.code) {
    case "invalid_type":
      return `must be ${KINDS[issue.expected] ?? issue.expected}, not ${show(input)}`;
    case "invalid_value": {
      const values = issue.values.map(String);
      const hint = typeof input === "string" ? didYouMean(input, values) : "";
      return `must be ${oneOf(values.map(quote))}, not ${show(input)}${hint}`;
    }
    case "invalid_union":
      return `must be ${oneOf([...new Set(issue.errors.flatMap(describeForm))])}, not ${show(input)}`;
    case "too_small":
      if (typeof input !== "number") return "must not be empty";
      return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}, not ${input}`;
    case "too_big":
      return `must be at most ${issue.maximum}, not ${show(input)}`;
    default:
      return undefined;
  }
}

/** Describes what a form expects, using the issue with which it refused the value. */
function describeForm([issue]: readonly Issue[]): string[] {
  if (issue?.code === "invalid_value") return issue.values.map((value) => quote(String(value)));
  if (issue?.code !== "invalid_type") return [];
  const isFunction = issue.path[0] === "$fn" || issue.message === NO_FUNCTION;
  return [isFunction ? "a function" : (KINDS[issue.expected] ?? issue.expected)];
}

function show(value: unknown): string {
  if (typeof value === "string") return quote(value);
  if (typeof value !== "object" || value === null) return String(value);
  return Array.isArray(value) ? "a list" : "an object";
}
