import { createHmac } from "node:crypto";
import { badCursor } from "../engine/base/paging.js";
import type { Context } from "./context.js";

// The prefix of an encrypted cursor. The engine's own cursors never begin with it.
const ENCRYPTED = "~";

/** A hash that only someone with the database's secret can compute. */
export function keyedHash(secret: Uint8Array, ...parts: string[]): Buffer {
  return createHmac("sha256", secret).update(JSON.stringify(parts)).digest();
}

/** The idempotency key to pass to the engine. No caller outside `scope` can send a key that equals it. */
export async function scopedKey(
  context: Context,
  key: string | undefined,
  scope: string | undefined = context.access.idempotencyScope,
): Promise<string | undefined> {
  // An empty key is passed on for the engine to refuse.
  if (!key || scope === undefined) return key;
  return keyedHash(await context.secret(), "idempotency key", scope, key).toString("base64url");
}

async function cursorKey(context: Context): Promise<Buffer> {
  return keyedHash(await context.secret(), "cursor");
}

/** The engine's cursors contain ids, so the cursor of a hidden row is encrypted. */
export async function encryptCursor(context: Context, cursor: string): Promise<string> {
  const { CompactEncrypt } = await import("jose");
  const message = new CompactEncrypt(Buffer.from(cursor)).setProtectedHeader({ alg: "dir", enc: "A256GCM" });
  return ENCRYPTED + (await message.encrypt(await cursorKey(context)));
}

/** Decrypts a cursor. One that is not encrypted is returned unchanged. */
export async function decryptCursor(context: Context, cursor?: string): Promise<string | undefined> {
  if (!cursor?.startsWith(ENCRYPTED)) return cursor;
  const [{ compactDecrypt }, key] = await Promise.all([import("jose"), cursorKey(context)]);
  try {
    const options = { keyManagementAlgorithms: ["dir"] };
    return Buffer.from(
      (await compactDecrypt(cursor.slice(ENCRYPTED.length), key, options)).plaintext,
    ).toString();
  } catch {
    throw badCursor(cursor);
  }
}
