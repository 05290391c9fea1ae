/** Runs one statement with `$1`, `$2` and so on, and gives its rows, as a list or as `rows`. Every parameter is text. */
export type Query = (text: string, parameters: string[]) => PromiseLike<unknown>;

/** An open transaction on Millrace's own database: that of Drizzle, postgres.js or node-postgres, or any other as a `query` function. */
export type Transaction =
  | { execute(query: never): PromiseLike<unknown> }
  | { unsafe(text: string, parameters: never): PromiseLike<unknown> }
  | { readonly query: Query }
  | Query;

export interface InTransaction<In extends Transaction | undefined = Transaction> {
  /** It takes effect if and only if this commits. Only an engine takes it, and no client. */
  readonly transaction?: In;
}

/** A signal in a transaction has no receipt. */
export type ReceiptIn<In, Receipt> = In extends undefined ? Receipt : undefined;
