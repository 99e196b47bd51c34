package wire

// MustMarshal is Marshal for values that cannot fail it: Belfry's own types, with any raw JSON already checked.
func MustMarshal(v any) []byte {
	data, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
