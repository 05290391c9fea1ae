import { useMutation } from "@tanstack/react-query";
import { createClient } from "millrace/client";
import { type ReactNode, useState } from "react";
import { ErrorNotice } from "../ui/notice.js";
import { GRAPHQL_URL, reads, storedKey } from "./server.js";
import { readViewer } from "./viewer.js";

async function signIn(key: string): Promise<void> {
  // Only a key that the server takes is kept.
  const viewer = await readViewer(createClient({ url: GRAPHQL_URL, key }));
  if (!viewer) throw new Error("The server does not know this key.");
  storedKey.set(key);
  await reads.resetQueries();
}

export function KeyPrompt(): ReactNode {
  const [key, setKey] = useState("");
  const { mutate, error, isPending } = useMutation({ mutationFn: signIn });
  return (
    <main className="key-prompt">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(key.trim());
        }}
      >
        <img src="logo.svg" alt="" width={36} height={36} />
        <div>
          <h1>Sign in to Millrace</h1>
          <p className="muted">This server needs a key. It is kept in this tab until you close it.</p>
        </div>
        <label className="field">
          <span className="label">API key</span>
          <input
            type="password"
            autoComplete="current-password"
            required
            // biome-ignore lint/a11y/noAutofocus: the page has nothing else to do
            autoFocus
            value={key}
            onChange={(event) => setKey(event.target.value)}
          />
        </label>
        <ErrorNotice error={error} />
        <button type="submit" className="button primary" disabled={isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
