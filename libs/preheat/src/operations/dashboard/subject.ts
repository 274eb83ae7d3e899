/** One of the things in a `KeyGroup`, such as one category. */
export interface Choice {
  id: string;
  /** As it is shown, such as "Kitchen › Mugs". */
  name: string;
  /** A shorter name that may be typed for it, such as "Mugs". */
  ownName?: string;
}

/** A way to name many keys at once in the warm-up form, such as by category. */
export interface KeyGroup {
  /** In the singular and in lower case, such as `'category'`. */
  readonly name: string;
  /** The best few whose name contains this text. One whose id or name is the text must be among them. */
  search(text: string): Promise<readonly Choice[]>;
  /** Most important first. */
  keysOf(id: string): Promise<readonly unknown[]>;
}

/** The cache that the dashboard's figures and its warm-up form are about. Without one, they cover all caches. */
export interface DashboardSubject {
  readonly cache: string;
  /** What a key stands for, in the singular and in lower case, such as `'product'`. */
  readonly noun: string;
  readonly groups?: readonly KeyGroup[];
}

export const optionFor = ({ id, name }: Choice) => `${name} (#${id})`;
