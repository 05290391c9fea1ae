import { CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import type { Failure } from "millrace/client";
import type { ReactNode } from "react";
import { describeCause } from "../../../sdk/model/failure.js";
import { clip } from "./clip.js";
import { LinkedText } from "./linked-text.js";
import type { Tone } from "./status.js";

const MESSAGE_LENGTH = 2000;
const STACK_LENGTH = 20_000;
const ICONS: Partial<Record<Tone, LucideIcon>> = { failure: TriangleAlert, success: CircleCheck };

interface NoticeProps {
  tone: Tone;
  role?: "alert";
  icon?: LucideIcon;
  children: ReactNode;
}

export function Notice({ tone, role, icon, children }: NoticeProps): ReactNode {
  const Icon = icon ?? ICONS[tone] ?? Info;
  return (
    <div className="notice" data-tone={tone} role={role}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

interface ErrorNoticeProps {
  error?: Error | null;
  title?: string;
  /** What to do about it. */
  children?: ReactNode;
}

/** Why a request failed, if it did. */
export function ErrorNotice({ error, title, children }: ErrorNoticeProps): ReactNode {
  return (
    error && (
      <Notice tone="failure" role="alert">
        {title && <strong>{title}</strong>}
        <p className="verbatim">
          <LinkedText text={clip(error.message, MESSAGE_LENGTH)} />
        </p>
        {children && <p>{children}</p>}
      </Notice>
    )
  );
}

/** Why an attempt, a node or an execution failed. */
export function FailureText({ failure: { name, message, stack, causes } }: { failure: Failure }): ReactNode {
  return (
    <>
      <p className="verbatim">
        <LinkedText
          text={clip([`${name}: ${message}`, ...causes.map(describeCause)].join("\n"), MESSAGE_LENGTH)}
        />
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
