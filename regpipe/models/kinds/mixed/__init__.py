"""Mixed models, as lme4 and glmmTMB fit them."""
