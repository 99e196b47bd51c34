package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/schemas/resource"
)

const billing = `source: billing
calendars:
  - {name: de, weekend: [], ics: days/off.ics}
jobs:
  - name: close
    payload: {id: 18446744073709551615, price: 1.10, mood: 😀, country: no, html: <b>&</b>}
    triggers:
      - name: nightly
        cron: "0 2 * * *"
        timezone: Asia/Tokyo
        calendar: de
        on_holiday: skip
  - name: report
`

const unityDay = "BEGIN:VCALENDAR\nVERSION:2.0\nBEGIN:VEVENT\nUID:1\nDTSTART;VALUE=DATE:20991003\nSUMMARY:Unity Day\nEND:VEVENT\nEND:VCALENDAR\n"

func billingFile(t *testing.T, text string) string {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "days/off.ics"), unityDay)
	return writeFile(t, filepath.Join(dir, "jobs.yaml"), text)
}

func TestApplyShowsTheDifferenceAndExportGivesItBack(t *testing.T) {
	sh, _ := online(t)
	path := billingFile(t, billing)

	plan := sh.ok("apply --dry-run -f", path)
	assert.Regexp(t, `\+ trigger close/nightly\n.*Asia/Tokyo.*\n.* 02:00:00 JST`, plan)
	assert.Contains(t, plan, "4 to create")
	assert.Equal(t, "[]\n", sh.ok("job list --json"))
	assert.Equal(t, "[]\n", sh.ok("export --json"))

	assert.Contains(t, sh.ok("apply -f", path), "4 created")
	assert.Equal(t, `{"id":18446744073709551615,"price":1.10,"mood":"😀","country":"no","html":"<b>&</b>"}`,
		compact(t, decoded[resource.Job](sh, "job show close").Payload))
	calendar := decoded[resource.Calendar](sh, "calendar show de")
	assert.Equal(t, []string{"2099-10-03 Unity Day"}, calendar.Holidays)
	assert.Equal(t, []string{"none"}, calendar.Weekend)

	assert.Contains(t, sh.ok("export"), `mood: "😀"`)
	for _, export := range []string{"export", "export --json"} {
		assert.Equal(t, "No changes, 4 unchanged.\n", sh.piping(sh.ok(export)).ok("apply --prune -f -"), export)
	}

	path = billingFile(t, strings.NewReplacer("0 2 *", "0 3 *", "  - name: report\n", "").Replace(billing))
	diff := sh.ok("apply -f", path)
	assert.Contains(t, diff, `cron: "0 2 * * *" -> "0 3 * * *"`)
	assert.Contains(t, diff, "? job report is no longer in the file")
	assert.Contains(t, sh.ok("apply --prune -f", path), "- job report\n")
}

func TestAWrongFileIsRefusedByLineAndChangesNothing(t *testing.T) {
	sh, _ := online(t)
	path := billingFile(t, strings.NewReplacer("0 2 *", "0 25 *", "name: report", "name: close\n    timeout: soon").Replace(billing))
	complaint := strings.ReplaceAll(sh.refused("apply -f", path), path, "jobs.yaml")
	assert.Regexp(t, `^jobs.yaml:9: jobs\[0\].triggers\[0\].cron: .*25.*
jobs.yaml:13: jobs\[1\].name: .* also on line 5
jobs.yaml:14: jobs\[1\].timeout: .*soon.*
$`, complaint)

	assert.Contains(t, sh.piping(billing).refused("apply -f -"), "stdin:3: calendars[0].ics: open days/off.ics")
	assert.Contains(t, sh.piping("jobs:\n- nam: a").refused("apply -f -"), `stdin:2: jobs[0]: unknown field "nam"`)
	assert.Contains(t, sh.piping("").refused("apply --prune -f -"), "stdin: --prune: ")
	assert.Equal(t, "[]\n", sh.ok("calendar list --json"))
}

func TestEditingWhatAFileKeepsPrintsANote(t *testing.T) {
	sh, _ := online(t)
	sh.ok("apply -f", billingFile(t, billing))
	for _, edit := range []string{"job edit close --timeout 1m", "trigger edit close nightly --jitter 5s", "calendar edit de --holiday 2099-12-25"} {
		_, note := sh.exits(0, edit)
		assert.Contains(t, note, "a definition file keeps this", edit)
	}
}
