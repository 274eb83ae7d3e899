declare module 'bloomfilter' {
  export class BloomFilter {
    constructor(bits: number, hashes: number);
    readonly buckets: Uint32Array;
    add(key: string): void;
    test(key: string): boolean;
  }
}
