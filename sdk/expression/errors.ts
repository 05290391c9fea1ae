export class ExpressionSyntaxError extends Error {
  override readonly name: string = "ExpressionSyntaxError";
  /** Counts from 1. */
  readonly column: number;

  constructor(problem: string, offset: number) {
    super(`Syntax error at column ${offset + 1}: ${problem}`);
    this.column = offset + 1;
  }
}

export class EvaluationError extends Error {
  override readonly name: string = "EvaluationError";
  /** The same message would fail in the same way again. */
  readonly retryable: boolean = false;
}
