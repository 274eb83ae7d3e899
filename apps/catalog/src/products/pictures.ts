/** A web address, or a path on the shop's own host. Not `mug.jpg`, `javascript:`, `data:` or the like. */
export function isPictureAddress(address: unknown): address is string {
  return (
    typeof address === 'string' && /^(https?:\/\/|\/)/i.test(address) && URL.canParse(address, 'https://shop')
  );
}
