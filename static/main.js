// Every page works without these.

import "./time.js";
import "./live.js";
import "./forms.js";
import "./search.js";
