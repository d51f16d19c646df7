// Every page also works without these scripts.

import "./time.js";
import "./live.js";
import "./forms.js";
import "./search.js";
