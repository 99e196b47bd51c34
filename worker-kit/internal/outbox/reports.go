package outbox

import (
	"context"
	"fmt"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
)

// maxBundle bounds the reports in one message, in bytes. The largest report fits.
const maxBundle = 256 << 10

// publishReports bundles reports, each already JSON, into as few Results as will hold them.
func (o *Outbox) publishReports(conn *broker.Conn, ctx context.Context, reports ...broker.Message) []error { //nolint:revive // It stands in for Conn.Publish.
	var bundles []broker.Message
	bundleOf := make([]int, len(reports))
	for first := 0; first < len(reports); {
		end, size := first, 0
		for end < len(reports) && (end == first || size+len(reports[end].Body) < maxBundle) {
			size += len(reports[end].Body) + 1
			bundleOf[end] = len(bundles)
			end++
		}
		body := fmt.Appendf(make([]byte, 0, size+64), `{"schema":%d,"worker":%q,"reports":[`, schemas.Version, o.worker)
		for _, report := range reports[first:end] {
			body = append(append(body, report.Body...), ',')
		}
		bundles = append(bundles, broker.Message{Exchange: schemas.ResultsExchange, Body: append(body[:len(body)-1], "]}"...)})
		first = end
	}
	outcomes := conn.Publish(ctx, bundles...)
	errs := make([]error, len(reports))
	for i, bundle := range bundleOf {
		errs[i] = outcomes[bundle]
	}
	return errs
}
