import type { LogLevel, LogLine } from "millrace/client";
import type { ReactNode } from "react";
import { clip } from "../ui/clip.js";
import { jsonPreview } from "../ui/json-tokens.js";
import type { Tone } from "../ui/status.js";
import { formatTime } from "../ui/time.js";

const LINE_LENGTH = 2000;
const TONES: Readonly<Record<LogLevel, Tone>> = {
  debug: "idle",
  info: "running",
  warn: "waiting",
  error: "failure",
};

export function LogLines({ lines }: { lines: readonly LogLine[] }): ReactNode {
  return (
    <div className="log-lines">
      {lines.map(({ at, level, message, fields }, index) => (
        <p key={index} data-tone={TONES[level]} title={formatTime(at)}>
          <code className="level">{level}</code>{" "}
          <code>
            {clip(message, LINE_LENGTH)} {fields && <span className="muted">{jsonPreview(fields)}</span>}
          </code>
        </p>
      ))}
    </div>
  );
}
