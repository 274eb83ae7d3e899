/**
 * Writers add rows to `listing_counts`. This adds them up, so that a total stays quick to read. It changes no
 * sum, and runs on one instance at a time.
 */
export const FOLD_COUNTS_SQL = `
  WITH folded AS (
    DELETE FROM listing_counts
    WHERE scope = ANY(ARRAY(
      SELECT DISTINCT scope FROM listing_counts
      WHERE NOT is_folded AND (SELECT pg_try_advisory_xact_lock(hashtext('listing_counts')))
    ))
    RETURNING scope, products
  )
  INSERT INTO listing_counts SELECT scope, sum(products), true FROM folded GROUP BY scope HAVING sum(products) <> 0`;
