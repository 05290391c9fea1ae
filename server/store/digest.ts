import { hash } from "node:crypto";
import type { Json } from "../../sdk/format/json.js";

/** A hash of what a caller sent, since an index can hold neither long text nor NUL. */
export function digest(key: Json): string {
  return hash("sha256", JSON.stringify(key), "base64url").slice(0, 27);
}
