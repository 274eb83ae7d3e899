import { z } from 'zod';
import { ImportError } from './import-error.js';

const answerSchema = z.object({
  option: z.enum(['map', 'ignore', 'decimal', 'dates', 'source']),
  value: z.string(),
});

/** Something that only the file's owner can tell. */
export const questionSchema = z.object({
  text: z.string(),
  answers: z.array(answerSchema).describe('The likeliest first'),
});

export type Answer = z.infer<typeof answerSchema>;
export type Question = z.infer<typeof questionSchema>;

/** Stands in an answer for a column that cannot be guessed. */
export const SOME_COLUMN = 'COLUMN';

/** A column is also found without its punctuation, so what would break a line or a pair becomes a space. */
const nameOf = (column: string) => column.replace(/[\p{C}\p{Zl}\p{Zp}=]/gu, ' ');

export const mapping = (field: string, column: string): Answer => ({
  option: 'map',
  value: `${field}=${nameOf(column)}`,
});

export const ignoring = (column: string): Answer => ({ option: 'ignore', value: nameOf(column) });

export const toArguments = (answers: Answer[]): string[] =>
  answers.flatMap(({ option, value }) => [`--${option}`, value]);

/** Within single quotes a shell expands nothing, whatever a file's headers hold. */
export const toShell = (words: string[]): string =>
  words
    .map((word) => (/^[\w./-][\w./=,:-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');

/** All that a file leaves open. `commandWith` gives the command that was run, with the answers added. */
export class OpenQuestions extends ImportError {
  override readonly name = 'OpenQuestions';

  constructor(
    readonly questions: Question[],
    commandWith = (answers: Answer[]) => toShell(toArguments(answers)),
  ) {
    const choices = (answers: Answer[]) =>
      answers.map((answer) => toShell(toArguments([answer]))).join('  or  ');
    super(
      [
        `Nothing was imported, since the file leaves ${questions.length > 1 ? 'these questions' : 'a question'} open.`,
        ...questions.map(({ text, answers }, index) => `${index + 1}. ${text}\n   ${choices(answers)}`),
        'This command gives the first answer to each, which is only a guess. Put in the right ones, and run it:',
        `  ${commandWith(questions.flatMap(({ answers }) => answers.slice(0, 1)))}`,
      ].join('\n'),
    );
  }
}
