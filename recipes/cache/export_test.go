package cache

// WithTinyRounds has a small tree take the paths of a large one.
func WithTinyRounds() Option {
	return func(cfg *config) error {
		cfg.sizes = roundSizes{few: 1, most: 3}
		return nil
	}
}
