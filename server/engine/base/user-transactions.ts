import { type JsonText, parseJson } from "../../../sdk/format/json.js";
import { NonRetryableError } from "../../../sdk/format/non-retryable-error.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Transaction } from "../../../sdk/model/transaction.js";
import type { OpenDatabase } from "../../store/database.js";
import { digest } from "../../store/digest.js";
import { claimOnce, readOnce, recordOnce, releaseOnce } from "../../store/once-results.js";
import {
  DriverFailure,
  describeTransaction,
  readIdentity,
  type UserTransaction,
} from "../../store/user-transaction.js";
import type { Settings } from "./settings.js";

/** Works inside transactions that users have opened on their own connections. */
export class UserTransactions {
  readonly #connection: Pick<OpenDatabase, "db" | "exclusive" | "description">;
  readonly #settings: Pick<Settings, "maxMessageBytes">;
  #identity: string | undefined;

  constructor(
    connection: Pick<OpenDatabase, "db" | "exclusive" | "description">,
    settings: Pick<Settings, "maxMessageBytes">,
  ) {
    this.#connection = connection;
    this.#settings = settings;
  }

  /** Throws unless it is on this engine's database. */
  async enter(transaction: Transaction): Promise<UserTransaction> {
    const { db, exclusive, description } = this.#connection;
    if (exclusive)
      throw new MillraceError(
        "BAD_INPUT",
        "No transaction of yours can reach the embedded database. Give the engine the databaseUrl of your PostgreSQL.",
      );
    const entered = await describeTransaction(transaction);
    // It changes when the database restarts or fails over.
    if (entered.identity !== this.#identity) this.#identity = await readIdentity(db);
    if (entered.identity === this.#identity) return entered;
    throw new MillraceError(
      "BAD_INPUT",
      `The transaction is on another database than Millrace's, which is ${description}.`,
    );
  }

  /** `ctx.once`. `names` identify the work among all that this family of executions does. */
  async once(
    familyId: string,
    transaction: Transaction,
    names: readonly string[],
    work: () => unknown,
  ): Promise<unknown> {
    if (!names.every((name) => typeof name === "string") || typeof work !== "function")
      throw new NonRetryableError("ctx.once takes a transaction, a name and a function.");
    try {
      const text = await this.#resultOf(await this.enter(transaction), familyId, digest([...names]), work);
      return text === "" ? undefined : parseJson(text as JsonText);
    } catch (error) {
      throw error instanceof DriverFailure ? error.cause : error;
    }
  }

  async #resultOf(
    entered: UserTransaction,
    familyId: string,
    id: string,
    work: () => unknown,
  ): Promise<string> {
    if (!(await claimOnce(entered, { id, familyId }))) {
      const [recorded] = await readOnce(entered, { id });
      if (recorded !== null) return recorded;
      throw new NonRetryableError(
        "An earlier ctx.once with this name has not recorded its result. Await it inside its transaction.",
      );
    }
    let result: string;
    try {
      const value = await work();
      result = value === undefined ? "" : encodePayload(value, this.#settings.maxMessageBytes);
    } catch (error) {
      // In case the caller commits all the same. If the transaction has failed, this does too, and nothing is committed.
      await releaseOnce(entered, { id }).catch(() => {});
      throw error;
    }
    await recordOnce(entered, { id, result });
    return result;
  }
}
