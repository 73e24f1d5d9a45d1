package main

import (
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/stock"
)

func TestASourceIsReadOnce(t *testing.T) {
	const random = "stream_read([{name: 'k', type: 'long', random: '1,1000000000'}], rows = 3)"
	stock.Each(t, func(t *testing.T, c stock.Client) {
		c.Want(t, []string{"SET disabled_optimizers = 'top_n'", load,
			"SELECT count(n) FROM (SELECT count(*) OVER (PARTITION BY k) n FROM " + random + ")",
			"WITH c AS (FROM " + random + ") SELECT 'met' FROM c a JOIN c b USING (k) LIMIT 1",
			"SELECT current_setting('disabled_optimizers') LIKE '%top_n%'",
		}, "3", "met", "true")
	})
}
