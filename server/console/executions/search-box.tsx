import { Search } from "lucide-react";
import type { ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { navigate, useRoute } from "../app/routes.js";

/** Goes to `linkTo(text)` on Enter. What is typed and not yet sent outlasts a change of the other filters. */
export function SearchBox({ linkTo }: { linkTo: (text: string) => string }): ReactNode {
  const {
    path,
    parameters: { q: sent = "" },
  } = useRoute();
  const [draft, setDraft] = useKept<{ text?: string }>(["search box", path, sent], {});
  const text = draft.text ?? sent;
  return (
    <form
      className="search-box"
      onSubmit={(event) => {
        event.preventDefault();
        setDraft({});
        navigate(linkTo(text.trim()));
      }}
    >
      <input
        type="search"
        aria-label="Find executions"
        placeholder="Key, id or tag: customer 4711"
        value={text}
        onChange={({ target }) => setDraft({ text: target.value })}
      />
      <button type="submit" className="button">
        <Search /> Find
      </button>
    </form>
  );
}
