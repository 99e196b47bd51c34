package outbox

import (
	"context"
	"fmt"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// maxBundle bounds a message of reports, in bytes. The largest report fits.
const maxBundle = 256 << 10

// usualReport is a little more than the size of a report with no output.
const usualReport = 256

// publishReports bundles reports into as few Results as will hold them. It
// encodes them one by one, to know their sizes.
func (o *Outbox) publishReports(ctx context.Context, conn *broker.Conn, reports []*schemas.Report) []error {
	const closing = "]}"
	var bundles []broker.Message
	bundleOf, errs := make([]int, len(reports)), make([]error, len(reports))
	for i, report := range reports {
		var encoded []byte
		if encoded, errs[i] = wire.Marshal(report); errs[i] != nil {
			continue
		}
		if last := len(bundles) - 1; last >= 0 && len(bundles[last].Body)+len(encoded)+len(closing) < maxBundle {
			bundles[last].Body = append(append(bundles[last].Body, ','), encoded...)
		} else {
			room := make([]byte, 0, min(usualReport*(len(reports)-i), maxBundle))
			opening := fmt.Appendf(room, `{"schema":%d,"worker":%q,"reports":[`, schemas.Version, o.worker)
			bundles = append(bundles, broker.Message{Exchange: schemas.ResultsExchange, Body: append(opening, encoded...)})
		}
		bundleOf[i] = len(bundles) - 1
	}
	for i := range bundles {
		bundles[i].Body = append(bundles[i].Body, closing...)
	}
	outcomes := conn.Publish(ctx, bundles...)
	for i, bundle := range bundleOf {
		if errs[i] == nil {
			errs[i] = outcomes[bundle]
		}
	}
	return errs
}
