import { type Fact, factsOf } from '../products/options.js';
import type { ProductDetail } from '../products/product.schemas.js';

const isColour = (label: string) => /^(colou?r|colore|couleur|cor|farbe|颜色|顏色|色|カラー)$/i.test(label);

export const isSize = (label: string) =>
  /^(size|taille|talla|tamanho|taglia|größe|grösse|maat|尺码|尺碼|尺寸|サイズ)$/i.test(label);

/** Colour and size have columns of their own, which the specification may repeat. */
export function specificationOf(product: ProductDetail): Fact[] {
  const given = factsOf(product.specification);
  const repeats = ([label, text]: Fact) =>
    given.some(([other, same]) => (label === 'Colour' ? isColour : isSize)(other) || same === text);
  const columns = factsOf({ Colour: product.color, Size: product.size }).filter((fact) => !repeats(fact));
  return [...columns, ...given, ...factsOf({ SKU: product.sku })];
}
