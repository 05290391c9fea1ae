import { execFileSync, spawnSync } from "node:child_process";
import { statfsSync } from "node:fs";

/** Makes an empty folder a file system of its own. Undefined if this user may not mount one. */
export function mountSmallDisk(folder: string, bytes: number) {
  const mount = (options: string) =>
    spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", folder]).status === 0;
  if (!mount(`size=${bytes}`)) return undefined;
  return {
    /** Shrinks it until only so many bytes are free. False if it was written to meanwhile, and no longer fits. */
    leave(freeBytes: number) {
      const { blocks, bfree, bsize } = statfsSync(folder);
      return mount(`remount,size=${(blocks - bfree) * bsize + freeBytes}`);
    },
    free: () => mount(`remount,size=${bytes}`),
    unmount: () => void execFileSync("umount", ["--lazy", folder]),
  };
}
