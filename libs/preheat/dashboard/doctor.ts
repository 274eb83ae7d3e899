import type { Finding } from 'nestjs-preheat';
import { call } from './api.js';
import { badge, h, note, row, show, type Tone } from './dom.js';
import { onSubmit } from './forms.js';

/** The worst first. */
const TONES: Record<Finding['verdict'], Tone> = {
  fault: 'bad',
  warning: 'warn',
  ok: 'good',
  skipped: 'quiet',
};
const rankOf = ({ verdict }: Finding) => Object.keys(TONES).indexOf(verdict);

export function setUpDoctor(): void {
  onSubmit('#doctor', async () => {
    show('#findings');
    const { findings } = await call<{ findings: Finding[] }>('GET', 'doctor');
    show(
      '#findings',
      h('li', {}, note(`As of ${new Date().toLocaleTimeString()}.`)),
      ...findings
        .sort((a, b) => rankOf(a) - rankOf(b))
        .map(({ verdict, message, fix }) =>
          h('li', {}, row(h('p', {}, message), badge(TONES[verdict], verdict)), fix && note(fix)),
        ),
    );
  });
}
