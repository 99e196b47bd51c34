package widget_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv/browser"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestAScheduleIsPickedByKeyboardAlone(t *testing.T) {
	p := newProduct(t)
	p.open("")
	p.AwaitText(reading, "Every day at 09:00 (Europe/Berlin)")
	p.Run(`$('form').addEventListener('change', (event) => window.heard = event.target.value)`)

	p.tabTo("#kind")
	p.Keys("Week")
	p.tabTo("[aria-label=Thursday]")
	p.Keys(" ")
	p.tabTo("#times .add")
	p.Keys(kb.Enter, "0530P")
	p.tabTo("#timezone")
	p.Keys("Tokyo")
	p.tabTo("summary")
	p.Keys(kb.Enter, kb.Tab, "01012091")
	p.tabTo("#end")
	p.Keys("06012091")
	p.tabTo("#hours .add")
	p.Keys(kb.Enter)
	p.tabTo("[aria-label='End of range 1']")
	p.Keys("0600P")

	const want = `{"plan": {"every": "week", "on": ["mon", "thu"], "at": ["09:00", "17:30"]},
		"timezone": "Asia/Tokyo", "start": "2091-01-01", "end": "2091-06-01", "hours": "09:00-18:00"}`
	p.submits(want)
	assert.JSONEq(t, want, browser.Eval[string](p.Page, `heard`))
	assert.Contains(t, p.AwaitText(reading, "09:00-18:00"), "Monday and Thursday at 09:00 and 17:30 (Asia/Tokyo)")
	assert.Regexp(t, `Mon, Jan 1, 2091\s+9:00.AM\s+Mon 1:00.AM your time`, p.Text(in+".run"))
	assert.True(t, p.valid())
	p.Screenshot("picker-light")
	p.Dark()
	p.Screenshot("picker-dark")

	p.tabTo("[aria-label='Remove time 1']")
	p.Keys(kb.Enter)
	p.AwaitText(reading, "Thursday at 17:30")
	p.Await(`$(args[0]).matches(':focus')`, in+"#times .add")
}

func TestEveryKindOfPlanCanBePickedOnAPhone(t *testing.T) {
	p := newProduct(t)
	p.Phone()
	for _, c := range []struct {
		kind    string
		fill    [][2]string
		value   string
		reading string
	}{
		{"Once", [][2]string{{"#at", "030120910900A"}}, `"at": "2091-03-01T09:00"`, "Once, at 2091-03-01 09:00"},
		{"By", [][2]string{{"#interval", "15"}}, `"plan": {"every": "minute", "interval": 15}`, "Every 15 minutes"},
		{"Hourly", [][2]string{{"#minutes input", "5"}}, `"plan": {"every": "hour", "at": [":05"]}`, "Every hour at"},
		{"Hourly", [][2]string{{"#interval", "5"}}, `"plan": {"every": "hour", "interval": 5}`, "Every 5 hours"},
		{"Daily", [][2]string{{"#interval", "3"}}, `"plan": {"every": "day", "interval": 3, "at": ["09:00"]}`, "Every 3 days"},
		{"Monday", nil, `"plan": {"every": "weekday", "at": ["09:00"]}`, "Every weekday"},
		{"On b", nil, `"plan": {"every": "business_day", "at": ["09:00"]}`, "Every business day"},
		{"Weekly", nil, `"plan": {"every": "week", "on": ["mon"], "at": ["09:00"]}`, "Monday"},
		{"Monthly", [][2]string{{"#month-days select", "15"}}, `"plan": {"every": "month", "on": ["15"], "at": ["09:00"]}`, "the 15th"},
		{"Monthly", [][2]string{{"#month-days select", "last" + kb.Tab + "bus"}}, `"plan": {"every": "month", "on": ["last business day"], "at": ["09:00"]}`, "last business day"},
		{"Yearly", [][2]string{{"#year-days select", "4" + kb.Tab + "Thu" + kb.Tab + "Nov"}}, `"plan": {"every": "year", "on": ["4th thu of nov"], "at": ["09:00"]}`, "Thursday of November"},
	} {
		p.open("")
		p.Fill(in+"#kind", c.kind)
		for _, step := range c.fill {
			p.Fill(in+step[0], step[1])
		}
		p.submits(`{"timezone": "Europe/Berlin", ` + c.value + `}`)
		p.AwaitText(reading, c.reading)
		assert.Equal(t, 375, browser.Eval[int](p.Page, `document.documentElement.scrollWidth`), c.kind)
		assert.NotContains(t, strings.ToLower(browser.Eval[string](p.Page, `$(args[0]).innerText`, in+".picker")), "cron")
	}
	p.Screenshot("picker-phone")
	assert.Empty(t, browser.Eval[[]string](p.Page,
		`[...$(args[0]).querySelectorAll('input, select')].filter((c) => !c.labels.length && !c.ariaLabel).map((c) => c.outerHTML)`, in+".picker"),
		"controls with no label")
}

func TestWhatIsNotEditedIsKept(t *testing.T) {
	p := newProduct(t)
	_, err := p.site.PutCalendar(t.Context(), definition.Calendar{Name: "de"}, resource.Condition{})
	require.NoError(t, err)
	const rest = `"calendar": "de", "on_holiday": "skip", "jitter": "30s"`
	const window = `"start": "2091-01-01T09:00:00+01:00", "end": "2092-01-01 12:00", "hours": "8am-24:00", "dst": {"gap": "skip"}`
	for _, recurrence := range []string{
		`"cron": "0 0 9 * * 2", "dialect": "quartz"`,
		`"plan": {"every": "year", "on": ["fourth thu of nov", "1 march"], "at": ["5pm"]}`,
		`"plan": {"every": "week", "on": ["fri-mon"], "at": ["5pm"]}`,
	} {
		p.open(`{` + recurrence + `, "timezone": "UTC", ` + window + `, ` + rest + `}`)
		p.Fill(in+"#timezone", "Tokyo")
		p.submits(`{` + recurrence + `, "timezone": "Asia/Tokyo", ` + window + `, ` + rest + `}`)
		p.AwaitText(reading, "(Asia/Tokyo)")
	}
	p.Click(in + "[aria-label=Sunday]")
	p.submits(`{"plan": {"every": "week", "on": ["mon", "fri", "sat"], "at": ["17:00"]}, "timezone": "Asia/Tokyo", ` + window + `, ` + rest + `}`)

	p.Fill(in+"#kind", "Once")
	p.Fill(in+"#at", "030120910900A")
	p.submits(`{"at": "2091-03-01T09:00", "timezone": "Asia/Tokyo", ` + rest + `}`)
}

func TestAProblemShowsBesideItsFieldAndStopsTheForm(t *testing.T) {
	p := newProduct(t)
	p.open("")
	const daily = `"plan": {"every": "day", "at": ["09:00"]}`
	for _, c := range []struct{ value, field, words string }{
		{`{"at": "2020-01-01 09:00"}`, "at", "Choose a time in the future."},
		{`{"plan": {"every": "year", "on": ["feb 30"], "at": ["09:00"]}}`, "year-days", "There is no such day."},
		{`{"plan": {"every": "week", "at": ["09:00"]}}`, "weekdays", "Choose at least one day."},
		{`{"plan": {"every": "minute", "interval": 1001}}`, "interval", "from 1 to 1,000"},
		{`{` + daily + `, "timezone": "Mars/Olympus"}`, "timezone", "Choose a city near it."},
		{`{` + daily + `, "hours": "10:00-11:00"}`, "hours", "Nothing would run in these hours."},
		{`{` + daily + `, "end": "2020-01-01"}`, "end", "Choose a later one."},
	} {
		p.set(c.value)
		p.AwaitText(in+"#"+c.field+"-problem", c.words)
		p.AwaitText(reading, c.words)
		assert.False(t, p.valid(), c.value)
	}
	p.Screenshot("picker-problem")
	p.Run(`$('form').reportValidity()`)
	p.Await(`$(args[0]).matches(':focus[aria-invalid=true][aria-describedby~=end-problem]')`, in+"#end")
	p.Keys("06012091")
	p.AwaitText(reading, "until 2091-06-01")
	assert.True(t, p.valid())

	p.Fill(in+"#start", "06")
	p.AwaitText(in+"#start-problem", "Enter a whole date")
	assert.False(t, p.valid())
}

func TestTheServersWordsStayText(t *testing.T) {
	p := newProduct(t)
	p.open(`{"every": "1h", "jitter": "<img src=x>"}`)
	p.AwaitText(reading, `"<img src=x>"`)
	assert.False(t, p.valid())
}

func TestItBehavesAsAFormField(t *testing.T) {
	p := newProduct(t)
	const first = `{"plan": {"every": "weekday", "at": ["08:00"]}, "timezone": "UTC"}`
	p.open(first, "class=branded")
	p.Fill(in+"#kind", "Weekly")
	assert.Equal(t, []string{"rgb(0, 128, 0)", "uppercase"}, browser.Eval[[]string](p.Page,
		`[getComputedStyle($(args[0])).backgroundColor, getComputedStyle($(args[1])).textTransform]`, in+".day", in+".label"))

	p.Run(`$('form').reset()`)
	p.submits(first)
	assert.Contains(t, browser.Eval[string](p.Page, `(async () => $(args[0]).value = '[]')().catch(String)`, picker), "not a JSON object")
	p.submits(first)

	p.Run(`$('fieldset').disabled = true`)
	p.Await(`$(args[0]).matches(':disabled') && !new FormData($('form')).has('schedule')`, in+"#kind")
}

func TestPropertiesSetBeforeTheScriptLoadsCount(t *testing.T) {
	p := newProduct(t)
	p.openWith("")
	// An element of another document is not upgraded until it joins this one.
	p.Run(`$(args[0]).replaceWith(Object.assign(document.implementation.createHTMLDocument().createElement(args[0]), args[1]))`,
		picker, map[string]string{"server": p.site.URL, "token": p.token(""), "value": `{"plan": {"every": "weekday", "at": ["08:00"]}}`})
	p.AwaitText(reading, "Every weekday at 08:00")
}

func TestATokenIsAskedForAgainOnlyWhenItStopsWorking(t *testing.T) {
	p := newProduct(t)
	p.AllowErrors("status of 401")
	p.openWith("", "server="+p.site.URL)
	p.Run(`(window.asked = 0, $(args[0]).token = async () => args[++asked])`, picker, p.token("first"), p.token("second"))
	p.AwaitText(reading, "Every day")
	p.Fill(in+"#interval", "2")
	p.AwaitText(reading, "Every 2 days")
	assert.Equal(t, 1, browser.Eval[int](p.Page, `asked`))

	_, err := p.site.RevokeToken(t.Context(), "first")
	require.NoError(t, err)
	p.Fill(in+"#interval", "3")
	p.AwaitText(reading, "Every 3 days")
	assert.Equal(t, 2, browser.Eval[int](p.Page, `asked`))
}

func TestCronIsOfferedOnRequestAndPreviewedWithThePagesCookies(t *testing.T) {
	p := newProduct(t)
	p.AllowErrors("status of 502")
	p.proxy(func(r *http.Request, _ resource.PreviewRequest) error {
		_, err := r.Cookie("user")
		return err
	})
	p.openWith("", "preview-url=/preview", "allow-cron")
	p.AwaitText(reading, "not available")
	assert.True(t, p.valid(), "a preview that is down stops nobody from saving")
	p.Run(`document.cookie = 'user=alice'`)
	p.Click(in + ".retry")
	p.AwaitText(reading, "Every day")

	p.Fill(in+"#kind", "Cron")
	p.Fill(in+"#cron", "0 0 8 * * 2")
	p.AwaitText(in+"#cron-problem", "quartz")
	p.Screenshot("picker-cron")
	p.Fill(in+"#dialect", "Quartz")
	p.AwaitText(reading, "Monday")
	p.submits(`{"cron": "0 0 8 * * 2", "dialect": "quartz", "timezone": "Europe/Berlin"}`)

	p.Fill(in+"#kind", "Fixed")
	p.Fill(in+"#every", "90s")
	p.AwaitText(reading, "30 seconds")
	p.submits(`{"every": "90s", "timezone": "Europe/Berlin"}`)
}

func TestALateReplyIsDropped(t *testing.T) {
	p := newProduct(t)
	asked, dropped := make(chan bool, 1), make(chan bool, 1)
	p.proxy(func(r *http.Request, request resource.PreviewRequest) error {
		if request.Plan.Interval == 2 {
			asked <- true
			<-r.Context().Done()
			dropped <- true
		}
		return nil
	})
	p.openWith("", "preview-url=/preview")
	p.AwaitText(reading, "Every day")
	p.Run(`(window.said = [], new MutationObserver(() => said.push($(args[0]).textContent)).observe($(args[0]), {childList: true, subtree: true}))`, reading)
	p.Fill(in+"#interval", "2")
	nodetest.Receive(t, asked)
	p.Fill(in+"#interval", "3")
	nodetest.Receive(t, dropped)
	p.AwaitText(reading, "Every 3 days")
	assert.Equal(t, []string{"Every 3 days at 09:00 (Europe/Berlin)"}, browser.Eval[[]string](p.Page, `said`))
}
