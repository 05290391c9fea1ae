const ADVICE: Readonly<Record<string, string>> = {
  ENOENT: "does not exist. Check the path, which is read from the current folder",
  ENOTDIR: "cannot exist, because part of its path is a file. Check the path",
  EISDIR: "is a folder. Give the path of a file",
  EACCES: "is not open to this user. Check its permissions",
  EEXIST: "exists already. Move it away, or give another path",
  ENOSPC: "cannot be written, because the disk is full. Free some space and try again",
};

/** Converts a file system error into a readable one. */
export function fileError(path: string, error: NodeJS.ErrnoException): Error {
  const advice = ADVICE[error.code ?? ""];
  return new Error(advice ? `${path} ${advice}.` : `${path}: ${error.message}`, { cause: error });
}
