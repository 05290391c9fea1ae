import { WifiOff } from "lucide-react";
import type { ReactNode } from "react";
import { Notice } from "../ui/notice.js";
import type { Tone } from "../ui/status.js";
import { useIsConnected } from "./server.js";
import { createStore, useStore } from "./store.js";

const SHOWN_FOR_MS = 10_000;

const latest = createStore<{ readonly tone: Tone; readonly text: string } | undefined>(undefined);
let timer: ReturnType<typeof setTimeout> | undefined;

/** Tells the outcome of a command on whichever page is shown by then. */
export function announce(tone: Tone, text: string): void {
  clearTimeout(timer);
  timer = setTimeout(latest.set, SHOWN_FOR_MS, undefined);
  latest.set({ tone, text });
}

/** These lie over the page, so that they move nothing. */
export function Announcements(): ReactNode {
  const announcement = useStore(latest);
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
