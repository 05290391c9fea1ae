import type { ExecutionFilter } from "millrace/client";
import { client, isRefusal } from "../app/server.js";
import { filterNow, type ListFilter } from "./list-filter.js";

const SAMPLED = 100;
const MOST_TAG_NAMES = 30;
const ID_BEGINNING = /^[\da-f]{8}[\da-f-]*$/i;
const ID_END = /^[\da-f]{8,12}$/i;
/** Such as `customer=4711`, `customer: 4711` or `customer 4711`. */
const NAME_AND_VALUE = /^([^=]+?)\s*=\s*(.+)$|^([^\s:]+)[\s:]+(.+)$/;

/** One thing that the text in the search box may mean. */
export interface Meaning {
  readonly label: string;
  readonly filter: ListFilter;
}

export interface Search {
  /** Those for which there are executions. */
  readonly meanings: readonly Meaning[];
  readonly tagNames: readonly string[];
}

/** The server finds a tag only by its name and value, so the names are taken from the latest executions. */
async function readTagNames({ namespace, workflowId }: ExecutionFilter): Promise<string[]> {
  const tagged = (await client.listWorkflows({ namespace })).filter(
    ({ id, definition }) => definition.tags && id === (workflowId ?? id),
  );
  const pages = await Promise.all([
    client.executions({ namespace, workflowId, first: SAMPLED }),
    ...tagged.map(({ id, namespace }) => client.executions({ namespace, workflowId: id, first: 5 })),
  ]);
  const names = pages.flatMap(({ edges }) => edges.flatMap(({ node }) => Object.keys(node.tags)));
  return [...new Set(names)].slice(0, MOST_TAG_NAMES);
}

function meaningsOf(text: string, tagNames: readonly string[]): Meaning[] {
  const tag = (name: string, value: string): Meaning => ({
    label: `Tag ${name}=${value}`,
    filter: { tags: { [name]: value } },
  });
  const key = (value: string): Meaning => ({ label: `Key ${value}`, filter: { key: value } });
  // Whoever has an id wants that execution, also if it is a child or was continued.
  const id = (filter: ExecutionFilter): ListFilter => ({ ...filter, root: undefined, continued: undefined });
  const [name, value] = NAME_AND_VALUE.exec(text)?.slice(1).filter(Boolean) ?? [];
  const known = tagNames.find((each) => each.toLowerCase() === name?.toLowerCase());
  return [
    key(text),
    ...(name && value ? [tag(tagNames.includes(name) ? name : (known ?? name), value)] : []),
    ...tagNames.map((each) => tag(each, text)),
    // As in "order A-17".
    ...(value ? [key(value)] : []),
    ...(ID_BEGINNING.test(text) ? [{ label: `Id ${text}…`, filter: id({ idPrefix: text }) }] : []),
    ...(ID_END.test(text) ? [{ label: `Id …${text}`, filter: id({ idSuffix: text }) }] : []),
  ];
}

/** Text that cannot be a key or a tag, as when it is too long, matches nothing. */
async function hasMatch(filter: ListFilter): Promise<boolean> {
  try {
    return (await client.executions({ ...filterNow(filter), first: 1 })).edges.length > 0;
  } catch (error) {
    if (isRefusal(error, "BAD_INPUT")) return false;
    throw error;
  }
}

/** Tries the text as a key, as a tag and as a part of an id. */
export async function search(text: string, within: ListFilter): Promise<Search> {
  const tagNames = await readTagNames(within);
  const all = meaningsOf(text, tagNames);
  const matches = await Promise.all(all.map(({ filter }) => hasMatch({ ...within, ...filter })));
  return { meanings: all.filter((_, index) => matches[index]), tagNames };
}
