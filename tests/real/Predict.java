import java.io.ByteArrayInputStream;
import java.io.File;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import org.apache.uima.UIMAFramework;
import org.apache.uima.cas.ArrayFS;
import org.apache.uima.cas.CAS;
import org.apache.uima.cas.Feature;
import org.apache.uima.cas.FeatureStructure;
import org.apache.uima.cas.StringArrayFS;
import org.apache.uima.cas.Type;
import org.apache.uima.cas.impl.XmiCasDeserializer;
import org.apache.uima.cas.text.AnnotationFS;
import org.apache.uima.util.CasCreationUtils;
import org.apache.uima.util.XMLInputSource;

/**
 * The Java side of INCEpTION's protocol. JSON is left to the caller.
 *
 * <p>{@code post URL BODY REPLY} sends a file, saves the reply and prints its status. {@code load TYPES XMI LAYER FEATURE}
 * prints the document's text, then a line per suggestion: covered text, label, score and explanation, each in Base64.
 */
public class Predict {
    public static void main(String[] args) throws Exception {
        if (args[0].equals("post")) {
            HttpRequest request = HttpRequest.newBuilder(URI.create(args[1]))
                    .header("Content-Type", "application/json")
                    .POST(HttpRequest.BodyPublishers.ofString(Files.readString(Path.of(args[2]))))
                    .build();
            HttpResponse<String> response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
            Files.writeString(Path.of(args[3]), response.body());
            System.out.println(response.statusCode());
            return;
        }
        CAS cas = CasCreationUtils.createCas(
                UIMAFramework.getXMLParser().parseTypeSystemDescription(new XMLInputSource(new File(args[1]))), null, null);
        // Stricter than INCEpTION, which passes over unknown types and features.
        XmiCasDeserializer.deserialize(new ByteArrayInputStream(Files.readAllBytes(Path.of(args[2]))), cas, false);
        print(cas.getDocumentText());
        Type layer = cas.getTypeSystem().getType(args[3]);
        for (AnnotationFS one : cas.getAnnotationIndex(layer)) {
            if (one.getBooleanValue(layer.getFeatureByBaseName("inception_internal_predicted"))) {
                print(
                        place(one, args[4]),
                        label(one, args[4]),
                        one.getFeatureValueAsString(layer.getFeatureByBaseName(args[4] + "_score")),
                        one.getStringValue(layer.getFeatureByBaseName(args[4] + "_score_explanation")));
            }
        }
    }

    private static FeatureStructure get(FeatureStructure owner, String name) {
        Feature feature = owner.getType().getFeatureByBaseName(name);
        return feature == null || feature.getRange().isPrimitive() ? null : owner.getFeatureValue(feature);
    }

    private static String text(FeatureStructure annotation) {
        return ((AnnotationFS) annotation).getCoveredText();
    }

    private static String place(AnnotationFS one, String name) {
        if (get(one, name) instanceof ArrayFS links) {
            return text(one) + " > " + text(get(links.get(0), "target"));
        }
        return get(one, "Governor") == null ? text(one) : text(get(one, "Governor")) + " > " + text(get(one, "Dependent"));
    }

    private static String label(AnnotationFS one, String name) {
        if (get(one, name) instanceof ArrayFS links) {
            return links.get(0).getStringValue(links.get(0).getType().getFeatureByBaseName("role"));
        }
        if (get(one, name) instanceof StringArrayFS labels) {
            return String.join("+", labels.toArray());
        }
        return one.getFeatureValueAsString(one.getType().getFeatureByBaseName(name));
    }

    private static void print(String... values) {
        for (String value : values) {
            System.out.print(Base64.getEncoder().encodeToString(String.valueOf(value).getBytes(StandardCharsets.UTF_8)) + ",");
        }
        System.out.println();
    }
}
