import type { ReactNode } from "react";
import { useSteadyRows } from "./use-steady-rows.js";

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  keyOf: (row: Row) => string;
  /** The cells of a row, by their headings. The first names the row. */
  columns: Readonly<Record<string, (row: Row) => ReactNode>>;
}

/** A table whose rows keep their places while it is in use. */
export function Table<Row>({ label, rows: latest, keyOf, columns }: TableProps<Row>): ReactNode {
  const { area, rows, updateButton } = useSteadyRows(label, latest, keyOf);
  const cells = (row: Row): ReactNode =>
    Object.entries(columns).map(([heading, cell], index) =>
      index === 0 ? (
        <th key={heading} scope="row">
          {cell(row)}
        </th>
      ) : (
        <td key={heading} data-label={heading}>
          <div>{cell(row)}</div>
        </td>
      ),
    );
  return (
    <div {...area}>
      <table className="listing card" aria-label={label}>
        <thead>
          <tr>
            {Object.keys(columns).map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>{cells(row)}</tr>
          ))}
        </tbody>
      </table>
      <div className="pager">{updateButton}</div>
    </div>
  );
}
