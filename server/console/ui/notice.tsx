import { Info, TriangleAlert } from "lucide-react";
import type { Failure } from "millrace/client";
import type { ReactNode } from "react";
import { describeCause } from "../../../sdk/model/failure.js";
import { clip } from "./clip.js";
import type { Tone } from "./status.js";

const MESSAGE_LENGTH = 2000;
const STACK_LENGTH = 20_000;

interface NoticeProps {
  tone: Tone;
  role?: "alert";
  children: ReactNode;
}

export function Notice({ tone, role, children }: NoticeProps): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={role}>
      {tone === "failure" ? <TriangleAlert /> : <Info />}
      <div>{children}</div>
    </div>
  );
}

/** Why a request failed, if it did. */
export function ErrorNotice({ error }: { error?: Error | null }): ReactNode {
  return (
    error && (
      <Notice tone="failure" role="alert">
        <p className="verbatim">{clip(error.message, MESSAGE_LENGTH)}</p>
      </Notice>
    )
  );
}

/** Why an attempt, a node or an execution failed. */
export function FailureText({ failure: { name, message, stack, causes } }: { failure: Failure }): ReactNode {
  return (
    <>
      <p className="verbatim">
        {clip([`${name}: ${message}`, ...causes.map(describeCause)].join("\n"), MESSAGE_LENGTH)}
      </p>
      {stack && (
        <details>
          <summary>Stack trace</summary>
          <pre className="stack-trace">{clip(stack, STACK_LENGTH)}</pre>
        </details>
      )}
    </>
  );
}
