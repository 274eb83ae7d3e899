import { context, createContextKey, ROOT_CONTEXT } from '@opentelemetry/api';

/** The key is a registered symbol, which the SDK's tracer and its instrumentations look for. */
const SUPPRESSED = ROOT_CONTEXT.setValue(
  createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING'),
  true,
);

/** For polls and chores. They are part of no request, so OpenTelemetry would record each query as a trace of its own. */
export function withoutSpans<T>(work: () => T): T {
  return context.with(SUPPRESSED, work);
}
