import type { Service } from '../support/index.js';

/** How a path is answered, as in `200 memory`, `404 miss` or `503, retry after 1`. */
export async function outcomeOf(service: Service, path: string): Promise<string> {
  const response = await service.fetch(path);
  await response.arrayBuffer();
  const { status, headers } = response;
  if (headers.has('retry-after')) return `${status}, retry after ${headers.get('retry-after')}`;
  return `${status} ${headers.get('cache-status')?.split('=').at(-1)}`;
}

/** The price of a product, and how it was answered. */
export async function priceOf(service: Service, id: string | number) {
  const response = await service.fetch(`/products/${id}`);
  const { price } = (await response.json()) as { price?: string };
  return { price, source: response.headers.get('cache-status')?.split('=').at(-1) };
}

/** The readiness probe's status code and its verdict, as in `200 degraded`. */
export async function readinessOf(service: Service): Promise<string> {
  const response = await service.fetch('/health/ready');
  return `${response.status} ${((await response.json()) as { status: string }).status}`;
}
