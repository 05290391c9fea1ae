import { WifiOff } from "lucide-react";
import { type ReactNode, useSyncExternalStore } from "react";
import { Notice } from "../ui/notice.js";
import type { Tone } from "../ui/status.js";
import { useIsConnected } from "./server.js";

const SHOWN_FOR_MS = 10_000;

let latest: { readonly tone: Tone; readonly text: string } | undefined;
let timer: ReturnType<typeof setTimeout> | undefined;
const listeners = new Set<() => void>();

function show(announcement: typeof latest): void {
  latest = announcement;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Tells the outcome of a command on whichever page is shown by then. */
export function announce(tone: Tone, text: string): void {
  clearTimeout(timer);
  timer = setTimeout(show, SHOWN_FOR_MS, undefined);
  show({ tone, text });
}

/** These lie over the page, so that they move nothing. */
export function Announcements(): ReactNode {
  const announcement = useSyncExternalStore(subscribe, () => latest);
  const isConnected = useIsConnected();
  return (
    <div className="announcements" role="log">
      {announcement && <Notice tone={announcement.tone}>{announcement.text}</Notice>}
      {!isConnected && (
        <Notice tone="waiting" icon={WifiOff}>
          The server is not answering. This page catches up when it is back.
        </Notice>
      )}
    </div>
  );
}
