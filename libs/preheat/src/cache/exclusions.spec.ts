import { describe, expect, it } from '@jest/globals';
import { Exclude, Expose, instanceToPlain } from 'class-transformer';
import { Codec } from './codec.js';
import { Exclusions } from './exclusions.js';

class Account {
  name = 'Ann';
  @Exclude() hash?: string = 'secret';
}
class Admin extends Account {
  level = 1;
}
class Directed {
  @Exclude({ toPlainOnly: true }) hash = 'secret';
  @Exclude({ toClassOnly: true }) role = 'staff';
}
class Grouped {
  id = 1;
  @Expose({ groups: ['me'] }) email = 'secret';
}
@Exclude()
class Listed {
  @Expose() id = 1;
  token = 'secret';
}
class Custom extends Account {
  toJSON() {
    return { name: this.name, hash: this.hash };
  }
}

const codec = new Codec([], [Account, Admin, Directed, Grouped, Listed, Custom], await Exclusions.load());

describe.each([Account, Admin, Directed, Grouped, Listed, Custom])('a value that holds a %p', (Type) => {
  const value = { page: 1, items: [{ owner: new Type() }] };

  it('is private, and is whole when decoded', () => {
    const { format, text, isPrivate } = codec.encode(value);

    expect(isPrivate).toBe(true);
    expect(codec.decode(format, text)).toStrictEqual(value);
  });

  it("has the JSON that Nest's serializer would send", () => {
    expect(codec.toJson(value)).not.toContain('secret');
    expect(JSON.parse(codec.toJson(value))).toEqual(instanceToPlain(value));
  });
});

it('shares an entity whose excluded field was not loaded', () => {
  codec.encode(new Account());

  expect(codec.encode(Object.assign(new Account(), { hash: undefined })).isPrivate).toBe(false);
});
