import type { PlaceholderScope } from "../../sdk/expression/index.js";
import { isList, isMap } from "../../sdk/expression/values.js";
import type { Json } from "../../sdk/format/json.js";
import { readValue } from "../payloads/payload.js";
import type { Task } from "./behaviour.js";
import type { RawMessage } from "./message.js";
import { MessageView } from "./message-view.js";

const REDACTED = "[secret]";
/** A part of a secret such as `Bearer …` or a webhook's URL, long enough to be the part that matters. */
const TOKEN = /[^\s/?&=:@]{12,}/g;

/** What one call's placeholders read. It remembers the secrets that they took, to keep those out of the journal. */
export class CallScope implements PlaceholderScope {
  readonly message: MessageView;
  readonly env: PlaceholderScope["env"] = process.env;
  readonly #task: Task;
  readonly #secrets: string[] = [];
  #start: Json | undefined;

  constructor(message: RawMessage, task: Task) {
    this.message = new MessageView(message);
    this.#task = task;
  }

  start(): Json {
    this.#start ??= readValue(this.#task.input);
    return this.#start;
  }

  onSecret(secret: string): void {
    if (secret === "") return;
    // The other side may repeat it as it was written in JSON, a URL or a form, or repeat just the token inside it.
    const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
    const forms = [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret), inForm];
    this.#secrets.push(...new Set([...forms, ...(secret.match(TOKEN) ?? [])]));
    // Longest first, or a secret that lies inside another would leave the rest of that one showing.
    this.#secrets.sort((a, b) => b.length - a.length);
  }

  holdsSecret(text: string): boolean {
    return this.#secrets.some((secret) => text.includes(secret));
  }

  redactText(text: string): string {
    return this.holdsSecret(text) ? without(this.#secrets, text) : text;
  }

  redactBytes(bytes: Buffer): Buffer {
    // Latin-1 maps each byte to one character and back.
    const found = this.#secrets
      .flatMap((secret) => [Buffer.from(secret), Buffer.from(secret, "latin1")])
      .filter((secret) => bytes.includes(secret))
      .map((secret) => secret.toString("latin1"));
    return found.length === 0 ? bytes : Buffer.from(without(found, bytes.toString("latin1")), "latin1");
  }

  redact(value: Json): Json {
    if (this.#secrets.length === 0) return value;
    if (typeof value === "string") return this.redactText(value);
    if (typeof value === "number") return this.#secrets.includes(String(value)) ? REDACTED : value;
    if (isList(value)) return value.map((item) => this.redact(item));
    if (!isMap(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, field]) => [this.redactText(key), this.redact(field)]),
    );
  }
}

function without(secrets: readonly string[], text: string): string {
  let pieces = [text];
  for (const secret of secrets) pieces = pieces.flatMap((piece) => piece.split(secret));
  return pieces.join(REDACTED);
}
