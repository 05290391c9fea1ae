// The package is pinned to 1.5, which has no types, because 1.6 crashes Node.js 20.
declare module "fs-native-extensions" {
  export function tryLock(descriptor: number): boolean;
}
