import { Download } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { jsonExcerpt } from "./json-tokens.js";
import { formatCount } from "./numbers.js";

const FIRST_LENGTH = 2000;
const LONGEST_LENGTH = 40_000;

function download(value: unknown, name: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(value)], { type: "application/json" }));
  link.download = `${name.toLowerCase()}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** A value as coloured text. Of a large one it shows the start, and offers the whole as a file. */
export const JsonView = memo(({ value, name }: { value: unknown; name: string }): ReactNode => {
  const [length, setLength] = useState(FIRST_LENGTH);
  const { tokens, isWhole } = jsonExcerpt(value, length);
  return (
    <figure className="json" aria-label={name}>
      <pre>
        {tokens.map(({ kind, text }, index) => (
          <span key={index} className={kind}>
            {text}
          </span>
        ))}
        {!isWhole && "…"}
      </pre>
      {!isWhole && (
        <figcaption>
          <span>First {formatCount(length)} characters</span>
          {length < LONGEST_LENGTH && (
            <button type="button" className="button quiet small" onClick={() => setLength(LONGEST_LENGTH)}>
              Show more
            </button>
          )}
          <button type="button" className="button quiet small" onClick={() => download(value, name)}>
            <Download /> Download all
          </button>
        </figcaption>
      )}
    </figure>
  );
});
