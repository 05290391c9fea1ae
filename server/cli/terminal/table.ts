import stringWidth from "string-width";

export type Row = readonly string[];

/** Lines up cells in columns, whatever their script or colour. */
export function formatTable(rows: readonly Row[]): string {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => {
      widths[column] = Math.max(widths[column] ?? 0, column < row.length - 1 ? stringWidth(cell) : 0);
    });
  }
  return rows
    .map((row) =>
      row
        .map((cell, column) => pad(cell, widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** Labels beside their values. A list takes a line for each item, and a label without a value is left out. */
export function formatFacts(
  facts: Readonly<Record<string, string | readonly string[] | null | undefined>>,
): string {
  return formatTable(
    Object.entries(facts).flatMap(([label, value]) =>
      [value || []].flat().map((line, index) => [index === 0 ? label : "", line]),
    ),
  );
}

export function pad(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - stringWidth(text)));
}
