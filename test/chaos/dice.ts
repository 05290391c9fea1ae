import { hash } from "node:crypto";

export type Dice = ReturnType<typeof diceOf>;

/** Seeded choices. Each part of a run has dice of its own, so that its choices do not hang on the others' timing. */
export function diceOf(seed: string) {
  let throws = 0;
  const fraction = () => hash("sha256", `${seed} ${throws++}`, "buffer").readUInt32BE() / 2 ** 32;
  return {
    between: (least: number, most: number) => least + fraction() * (most - least),
    pick: <Item>(items: readonly Item[]) => items[Math.floor(fraction() * items.length)] as Item,
    shuffle: <Item>(items: readonly Item[]) =>
      items
        .map((item) => ({ item, rank: fraction() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
